#pragma once

#include <cstdint>
#include <variant>

#include "policy/base/address.hpp"

namespace penstock::limits {

/// What `per: client` counts by: a grant's number, or else the client's address.
using Client = std::variant<IpAddress, std::uint64_t>;

}  // namespace penstock::limits
