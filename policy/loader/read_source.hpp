#pragma once

#include "policy/credential.hpp"
#include "policy/loader/context.hpp"

namespace penstock::policy::loader {

/// Sets the credential's `source` or its `minted`. Throws Mistake.
void read_source(const Node& node, const Context& context, Credential& credential);

}  // namespace penstock::policy::loader
