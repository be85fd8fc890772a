#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::policy {

using Environment = std::map<std::string, std::string, std::less<>>;

/// NAME=VALUE for each.
std::vector<std::string> as_entries(const Environment& environment);

/// All that the loader learns from outside the policy, so that a test can supply it.
struct Machine {
  /// Put before each path at which settings are looked for. Empty for the real file system.
  std::string root;
  Environment environment;
  /// The git work tree around the working directory, or else that directory, with links followed. A sandbox may have
  /// written anything in it. Empty where that would be the home, a directory above it, or a shared one such as /tmp.
  std::string project;
  /// Where the answers of npm and Yarn are kept. Empty: they are asked each time.
  std::string cache_directory;

  /// Empty if it is not set.
  std::string variable(std::string_view name) const;
  /// Empty unless the variable holds an absolute path: the working directory never chooses a setting.
  std::string path_variable(std::string_view name) const;
  /// The absolute directories of $PATH, without those that belong to a project.
  std::vector<std::string> trusted_search_path() const;
  /// The path of a program in one of those. Empty if there is none.
  std::string find_program(std::string_view name) const;
};

Machine this_machine();

}  // namespace penstock::policy
