#pragma once

#include <string>
#include <string_view>

#include "policy/loader/machine.hpp"
#include "policy/types/error.hpp"
#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

/// Adds the CA to the system's bundle, each Java's keystore and the browsers' stores, as the command sees them. Returns
/// the bundle's path.
Result<std::string> trust_ca(View& view, std::string_view ca_pem, const policy::Machine& machine);

}  // namespace penstock::sandbox
