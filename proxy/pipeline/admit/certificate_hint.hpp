#pragma once

#include "policy/base/error.hpp"
#include "policy/rules/credentials/credential.hpp"

namespace penstock::pipeline {

/// If the error is an upstream's TLS alert about a client certificate, adds which of the rule's credentials has that,
/// or that none has. In TLS 1.3 the alert comes after the handshake, in place of a response. `credential` may be null.
Error with_certificate_hint(Error error, const policy::Credential* credential);

}  // namespace penstock::pipeline
