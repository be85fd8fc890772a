#pragma once

#include <string>
#include <vector>

#include "policy/loader/machine.hpp"
#include "policy/policy.hpp"
#include "proxy/sandbox/layout.hpp"

// What a policy means for one run.
namespace penstock::sandbox {

/// Every secret that the policy names, whichever tool it is for.
std::vector<policy::SecretRef> secrets_named(const policy::Policy& policy);

/// Hides what the path leads to, if that has a place in the file system. A device, such as a terminal, stays usable.
Status hide_if_stored(Layout& layout, const std::string& path);
/// The same for an audit log and its rotated files.
Status hide_log(Layout& layout, const std::string& path);

/// Hides the policy's secrets and logs and the state directory, and freezes each place that a policy, a preset's
/// host or a trusted root can come from.
Status protect(Layout& layout, const policy::Policy& policy, const policy::Machine& machine);

bool asks_for_approval(const policy::Tool& tool);

/// Leaves only `tool`, behind a transparent and a DNS listener, in that order. A secret that the tool does not use need
/// not exist, but is masked if it does.
void narrow(policy::Policy& policy, policy::Tool tool);

}  // namespace penstock::sandbox
