#pragma once

#include "policy/base/error.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/cli/doctor/finding.hpp"

// No check sends traffic or leaves a file behind. Those that need the policy are left out if it did not load.
namespace penstock::cli {

using LoadedPolicy = Result<policy::Policy>;

/// What both commands need.
Findings check_common(const LoadedPolicy& policy);
/// Call it while no other thread runs.
Findings check_run(const LoadedPolicy& policy);
Findings check_serve(const LoadedPolicy& policy);

// Parts of the last two.

void check_secrets(const policy::Policy& policy, Findings& findings);
void check_audit_log(const policy::Policy& policy, Findings& findings);
/// `level` is for a state directory that cannot be written to.
Finding check_state_directory(Finding::Level level);

}  // namespace penstock::cli
