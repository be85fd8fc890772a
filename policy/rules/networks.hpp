#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "policy/base/address.hpp"

namespace penstock::policy {

inline bool any_contains(const std::vector<Cidr>& networks, const IpAddress& address) {
  return std::ranges::any_of(networks, [&](const Cidr& network) { return network.contains(address); });
}

inline IpAddress last_address(const Cidr& network) {
  std::array<std::uint8_t, 16> bytes{};
  std::ranges::copy(network.network().bytes(), bytes.begin());
  for (auto bit = static_cast<std::size_t>(network.prefix_length()); bit < 128; ++bit) {
    bytes[bit / 8] |= 0x80U >> (bit % 8);
  }
  return network.network().is_v4() ? IpAddress::from_v4(std::span(bytes).first<4>()) : IpAddress::from_v6(bytes);
}

}  // namespace penstock::policy
