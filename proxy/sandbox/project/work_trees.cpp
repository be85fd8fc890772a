#include "proxy/sandbox/project/work_trees.hpp"

#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/files/paths.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_file = std::size_t{1} << 20;
constexpr int max_submodule_name_depth = 8;

/// Where the first line that starts with `label` points, from the file's directory. Empty if it leads nowhere.
std::string read_pointer(const std::string& file, std::string_view label) {
  if (!S_ISREG(mode_of(file))) return {};
  const auto text = read_file(file, max_file);
  for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
    const std::string_view line = trim(take_until(rest, '\n'));
    if (!line.starts_with(label)) continue;
    const std::string path(line.substr(label.size()));
    return real_path(path.starts_with('/') ? path : child_of(parent_of(file), path));
  }
  return {};
}

std::string claimed_work_tree(const std::string& git_directory) {
  const std::string link = read_pointer(git_directory + "/gitdir", "");
  return name_of(link) == ".git" ? parent_of(link) : read_pointer(git_directory + "/config", "worktree = ");
}

std::vector<std::string> directories_in(const std::string& directory) {
  std::vector<std::string> paths;
  if (!S_ISDIR(mode_of(directory))) return paths;
  for (const std::string& name : names_in(directory)) {
    if (std::string path = child_of(directory, name); S_ISDIR(mode_of(path))) paths.push_back(std::move(path));
  }
  return paths;
}

// A submodule's name may have slashes.
void find_submodules(const std::string& directory, int depth, std::vector<std::string>& found) {
  for (std::string& path : directories_in(directory)) {
    if (mode_of(path + "/HEAD") != 0) {
      found.push_back(std::move(path));
    } else if (depth < max_submodule_name_depth) {
      find_submodules(path, depth + 1, found);
    }
  }
}

}  // namespace

Repository find_repository(const std::string& work_tree) {
  const std::string entry = work_tree + "/.git";
  if (S_ISDIR(mode_of(entry))) return {entry, entry};
  const std::string own = S_ISLNK(mode_of(entry)) ? real_path(entry) : read_pointer(entry, "gitdir: ");
  if (own.empty() || mode_of(own + "/HEAD") == 0) return {};
  if (is_within(own, work_tree)) return {own, own};
  if (claimed_work_tree(own) != work_tree) return {};
  const std::string common = parent_of(parent_of(own));
  const bool is_linked = name_of(parent_of(own)) == "worktrees" && S_ISDIR(mode_of(common + "/objects"));
  return {own, is_linked ? common : own};
}

std::string find_work_tree(const std::string& git_directory) {
  std::string work_tree = claimed_work_tree(git_directory);
  if (work_tree.empty() || read_pointer(work_tree + "/.git", "gitdir: ") != git_directory) return {};
  return work_tree;
}

std::vector<std::string> worktree_directories(const std::string& common) {
  return directories_in(common + "/worktrees");
}

std::vector<std::string> submodule_directories(const std::string& git_directory) {
  std::vector<std::string> found;
  find_submodules(git_directory + "/modules", 1, found);
  return found;
}

}  // namespace penstock::sandbox
