#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace penstock::policy {

/// All that the loader learns from outside the policy, so that a test can supply it.
struct Machine {
  /// Put before each path at which settings are looked for. Empty for the real file system.
  std::string root;
  std::map<std::string, std::string, std::less<>> environment;

  /// Empty if it is not set.
  std::string variable(std::string_view name) const;
  /// Empty unless the variable holds an absolute path: the working directory never chooses a setting.
  std::string path_variable(std::string_view name) const;
};

Machine this_machine();

}  // namespace penstock::policy
