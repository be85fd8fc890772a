#pragma once

#include <vector>

#include "policy/rules/policy.hpp"

// What a policy means for one run.
namespace penstock::sandbox {

/// Every secret that the policy names, whichever tool it is for.
std::vector<policy::SecretRef> secrets_named(const policy::Policy& policy);

/// Leaves only `tools`, the run's own first, behind a transparent and a DNS listener, in that order. A secret that they
/// do not use need not exist, but is masked if it does.
void narrow(policy::Policy& policy, std::vector<policy::Tool> tools);

}  // namespace penstock::sandbox
