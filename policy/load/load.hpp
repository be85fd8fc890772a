#pragma once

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

Result<Policy> load_file(const std::string& path, const Machine& machine = this_machine());

/// Paths in the text are relative to the directory of `file_name`.
Result<Policy> load_text(std::string_view text, const std::string& file_name, const Machine& machine = this_machine());

/// The first of: `flag`, $PENSTOCK_POLICY, the user's policy, the system's, the built-in default.
Result<Policy> load_chosen(const std::optional<std::string>& flag, const Machine& machine = this_machine());

}  // namespace penstock::policy
