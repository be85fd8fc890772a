#pragma once

#include "policy/load/context.hpp"
#include "policy/rules/credentials/credential.hpp"

namespace penstock::policy::loader {

/// Sets the credential's `source` or its `minted`. Throws Mistake.
void read_source(const Node& node, const Context& context, Credential& credential);

}  // namespace penstock::policy::loader
