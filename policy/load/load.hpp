#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"

// Safe on any thread. No secret is read. A mistake is reported as "FILE:LINE:COLUMN: what is wrong; the likely fix".
namespace penstock::policy {

/// The `file` of the built-in default.
inline constexpr std::string_view built_in_file = "<built-in>";

/// Where a policy.yaml is looked for, in order.
std::vector<std::string> policy_directories(const Machine& machine);

/// How the files of `include` are read. A mistake in one is no error: it is left in Include::problem.
struct IncludeReader {
  /// Empty: the file is read as it is.
  std::function<Result<std::string>(const std::string& path)> read;
  /// The text to fall back on. May be empty.
  std::function<std::optional<std::string>(const std::string& path)> last_good;
  /// Whether a secret that a team needs is there. May be empty.
  std::function<Status(const SecretRef&)> check_secret;
};

/// A regular file of up to 1 MiB.
Result<std::string> read_included_file(const std::string& path);

Result<Policy> load_file(const std::string& path, const Machine& machine = this_machine(),
                         const IncludeReader& includes = {});

/// Paths in the text are relative to the directory of `file_name`.
Result<Policy> load_text(std::string_view text, const std::string& file_name, const Machine& machine = this_machine(),
                         const IncludeReader& includes = {});

/// The first of: `flag`, $PENSTOCK_POLICY, the user's policy, the system's, the built-in default.
Result<Policy> load_chosen(const std::optional<std::string>& flag, const Machine& machine = this_machine());

/// A grant's `allow`, `deny` and `limits`, as a JSON object.
Result<std::shared_ptr<const Bounds>> load_scope(std::string_view json, const std::string& tool,
                                                 const Machine& machine);

}  // namespace penstock::policy
