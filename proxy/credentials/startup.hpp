#pragma once

#include <string>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/credentials/store.hpp"

namespace penstock::credentials {

/// Gives `known`, which must be the store's, the policy's detectors and every credential, `redaction.values` entry and
/// tool token. Gives a warning for each that is too short to mask in traffic. An error has a line for each that could
/// not be read, with the fix; the others are known all the same.
Result<std::vector<std::string>> load_secrets(const policy::Policy& policy, Store& store,
                                              redaction::KnownSecrets& known);

}  // namespace penstock::credentials
