#pragma once

#include <string>
#include <vector>

#include "policy/policy.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/types/error.hpp"
#include "proxy/credentials/store.hpp"

namespace penstock::credentials {

/// Reads every credential, `redaction.values` entry and tool token into `known`, which must be the store's. Gives a
/// warning for each that is too short to mask in traffic. An error names the reference and the fix.
Result<std::vector<std::string>> load_secrets(const policy::Policy& policy, Store& store,
                                              redaction::KnownSecrets& known);

}  // namespace penstock::credentials
