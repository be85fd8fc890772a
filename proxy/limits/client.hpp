#pragma once

#include <cstdint>
#include <variant>

#include "policy/types/address.hpp"

namespace penstock::limits {

/// Whom `per: client` counts: the number of a grant, else an address.
using Client = std::variant<IpAddress, std::uint64_t>;

}  // namespace penstock::limits
