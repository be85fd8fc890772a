#pragma once

#include <functional>

#include "policy/base/error.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/server/settings/policy_file.hpp"

namespace penstock::server {

/// Runs the proxy in the foreground until SIGINT, or until it has drained after SIGTERM or a handover, and reloads its
/// policy. Call it before any thread exists. `confine` is as in Options.
Status serve(policy::Policy policy, PolicyFile& file, bool takes_over, std::function<Status()> confine);

}  // namespace penstock::server
