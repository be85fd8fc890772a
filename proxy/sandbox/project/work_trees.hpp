#pragma once

#include <string>
#include <vector>

// How git's work trees and directories point at each other. An earlier command may have written any of these pointers,
// so one counts only if the other end points back.
namespace penstock::sandbox {

struct Repository {
  std::string own;     // The work tree's git directory. Empty if it has none, or none that can be trusted.
  std::string common;  // The one with the config and the hooks. It is another only for a linked worktree.
};

Repository find_repository(const std::string& work_tree);

/// The work tree of a linked worktree's or a submodule's git directory. Empty if it has none.
std::string find_work_tree(const std::string& git_directory);

/// The git directories of a repository's linked worktrees.
std::vector<std::string> worktree_directories(const std::string& common);
/// Those of its submodules, but not of theirs.
std::vector<std::string> submodule_directories(const std::string& git_directory);

}  // namespace penstock::sandbox
