#pragma once

#include "certs/authority.hpp"
#include "policy/base/error.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::server {

/// The CA that `server.ca` names, else the one in the state directory, which is made if it is not there.
Result<certs::CertificateAuthority> open_ca(const policy::Policy& policy);

}  // namespace penstock::server
