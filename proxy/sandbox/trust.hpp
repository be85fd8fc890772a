#pragma once

#include <string>
#include <string_view>

#include "policy/loader/machine.hpp"
#include "proxy/sandbox/layout.hpp"

namespace penstock::sandbox {

/// Adds the CA to the system's bundle and to each Java's keystore, as the command sees them. Returns the bundle's path.
Result<std::string> trust_ca(Layout& layout, std::string_view ca_pem, const policy::Machine& machine);

}  // namespace penstock::sandbox
