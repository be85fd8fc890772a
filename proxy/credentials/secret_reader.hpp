#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/secret_ref.hpp"

namespace penstock::redaction {
class KnownSecrets;
}

namespace penstock::credentials {

/// Without a byte order mark or outer white space; empty is an error. An error names the reference and the fix, and
/// never shows the value.
Result<Secret> read_secret(const policy::SecretRef& reference);
Result<Secret> read_and_make_known(const policy::SecretRef& reference, redaction::KnownSecrets& known);

/// As a policy spells it: {env: NAME} or {file: PATH}.
std::string describe(const policy::SecretRef& reference);

/// Moves bytes that were put together in a string into a Secret, and wipes the string.
Secret seal(std::string&& bytes);

}  // namespace penstock::credentials
