#pragma once

#include "policy/policy.hpp"
#include "policy/types/error.hpp"

namespace penstock::server {

/// Runs the proxy in the foreground until SIGTERM or SIGINT. Call it before any thread exists.
Status serve(policy::Policy policy);

}  // namespace penstock::server
