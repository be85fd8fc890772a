#pragma once

#include <vector>

#include "policy/rules/policy.hpp"

// What a policy means for one run.
namespace penstock::sandbox {

/// Leaves only `tools`, the run's own first, behind a transparent and a DNS listener, in that order. A secret that they
/// do not use need not exist, but is masked if it does.
void narrow(policy::Policy& policy, std::vector<policy::Tool> tools);

}  // namespace penstock::sandbox
