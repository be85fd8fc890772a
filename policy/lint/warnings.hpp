#pragma once

#include <string>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// What loads but is risky or has no effect, in the order of the file.
std::vector<Warning> find_warnings(const Policy& policy);

/// A line for each included file that is not in force as it stands.
std::vector<std::string> describe_broken_includes(const Policy& policy);

/// One at most. It is not among the warnings, since the policy may be meant for `run`.
std::vector<Warning> find_matches_only_for_run(const Policy& policy);

}  // namespace penstock::policy
