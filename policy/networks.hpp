#pragma once

#include <algorithm>
#include <vector>

#include "policy/types/address.hpp"

namespace penstock::policy {

inline bool any_contains(const std::vector<Cidr>& networks, const IpAddress& address) {
  return std::ranges::any_of(networks, [&](const Cidr& network) { return network.contains(address); });
}

}  // namespace penstock::policy
