#pragma once

#include <span>
#include <vector>

#include "policy/rules/policy.hpp"

// What the DNS listener needs to know of a policy.
namespace penstock::dns {

/// The exact names of `tcp` and `passthrough` rules.
std::vector<Host> names_to_pin(const policy::Policy& policy);

/// Whether this looks like a name with a search domain of Kubernetes or of a cloud after it, and no rule could reach
/// it, of the policy or of a tool that was `amended` since. A resolver goes on to the name itself only if it is told
/// that this one does not exist.
bool is_search_miss(const policy::Policy& policy, const Host& name, std::span<const policy::Tool* const> amended);

}  // namespace penstock::dns
