#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "proxy/sandbox/files/view.hpp"
#include "proxy/sandbox/project/git_config.hpp"
#include "proxy/sandbox/project/survey.hpp"
#include "proxy/sandbox/project/work_trees.hpp"

namespace penstock::sandbox {

/// The directories that the command may write, and what in them runs unasked outside the sandbox: git's hooks and
/// config, and the settings of editors and agents. Call the methods in order.
class Project {
 public:
  explicit Project(const policy::Machine& machine) : machine_(machine) {}

  /// Without this call, or if the machine has no project, there is nothing to protect but what others have.
  void make_writable(View& view);
  /// Whether the project has a `.git` that leads to a directory which does not point back, and so is not writable.
  bool has_foreign_git_directory() const;
  /// Once the user's own places are in the view. `scratch` is a directory for this run, or empty if there is none.
  Status protect(View& view, const std::string& scratch);
  /// Just before the command starts.
  void note_start(const View& view);
  /// Once the command has ended: keeps its harmless git settings, and returns what the user should know, as messages.
  std::vector<std::string> review(const View& view) const;

 private:
  void protect_path(View& view, const std::string& path);
  void protect_settings(View& view, const std::string& directory, int levels_below);
  void protect_with_links(View& view, const std::string& path);
  Status protect_git_directory(View& view, const std::string& directory);
  void follow_git_settings(View& view, Process& listing, const std::vector<std::string>& work_trees);

  const policy::Machine& machine_;
  Repository repository_;
  std::string git_;                 // The program. Empty if there is none.
  std::optional<Process> listing_;  // Of its settings, while the rest is planned.
  std::string scratch_;
  std::vector<std::string> work_trees_;
  std::vector<std::string> roots_;  // Those, and the git directory, less any that lies in another.
  std::set<std::string> git_directories_;
  std::vector<GitConfigDraft> drafts_;
  std::set<std::string> absent_;                 // Would have been protected, had they existed.
  std::map<std::string, FileIdentity> covered_;  // The protected paths in writable directories, at the start.
  std::timespec started_{};
};

}  // namespace penstock::sandbox
