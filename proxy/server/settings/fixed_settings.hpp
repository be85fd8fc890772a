#pragma once

#include "policy/rules/policy.hpp"

namespace penstock::server {

/// Fails, naming the keys, if `next` changes what only a restart can.
Status check_fixed_settings(const policy::Policy& running, const policy::Policy& next);

}  // namespace penstock::server
