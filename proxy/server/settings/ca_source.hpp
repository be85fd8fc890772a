#pragma once

#include <functional>

#include "certs/authority.hpp"
#include "policy/base/error.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::server {

/// The CA that `server.ca` names, else the one in the state directory, which is made if it is not there.
Result<certs::CertificateAuthority> open_ca(const policy::Policy& policy);

/// The same for a proxy that is running, whose clients would not trust a CA that is made now.
Result<certs::CertificateAuthority> reopen_ca(const policy::Policy& policy);
using CaOpener = std::function<Result<certs::CertificateAuthority>(const policy::Policy&)>;

/// Fails if a file of `server.ca.also_trust` could not be given to clients.
Status check_also_trusted(const policy::Policy& policy);

/// What clients of the proxy that serves this policy must trust, in PEM: its CA and `server.ca.also_trust`. That proxy
/// may be the system's service.
Result<std::string> ca_for_clients(const policy::Policy& policy);

}  // namespace penstock::server
