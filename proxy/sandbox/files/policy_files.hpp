#pragma once

#include <list>
#include <set>
#include <string>

#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/sandbox/files/placeholder.hpp"
#include "proxy/sandbox/files/view.hpp"

// The files on which the proxy's own safety rests. They are protected whatever else the command may see.
namespace penstock::sandbox {

/// Hides the policy's secret files, the state directory, and the policy's and this run's logs.
Status hide_policy_secrets(View& view, const policy::Policy& policy, const std::string& log,
                           const policy::Machine& machine);

/// The secrets and files that the policy names, and that a run therefore keeps from its command, each as a person
/// would call it.
std::set<std::string> guarded_by(const policy::Policy& policy);

/// Makes sure that the command cannot change or create what a later run would trust: a policy, a preset's host or a
/// trusted root. `placeholders` must outlive the sandbox.
Status freeze_policy_sources(View& view, std::list<Placeholder>& placeholders, const policy::Policy& policy,
                             const policy::Machine& machine);

}  // namespace penstock::sandbox
