#include "policy/base/address_class.hpp"

#include <algorithm>

namespace penstock {
namespace {

using enum AddressClass;

Cidr range(std::string_view text) { return *Cidr::parse(text); }

struct Block {
  Cidr range;
  AddressClass kind;
};

// From IANA's special-purpose registries. The first match decides. The few anycast addresses inside 192.0.0.0/24 and
// 2001::/23 stay non-public: it is the nearest router that answers them.
AddressClass class_of_v4(const IpAddress& address) {
  static const Block blocks[] = {
      {range("0.0.0.0/8"), forbidden},         // Linux connects 0.0.0.0 to itself
      {range("169.254.0.0/16"), forbidden},    // Link-local, and most clouds' metadata
      {range("100.100.100.200"), forbidden},   // Alibaba metadata
      {range("168.63.129.16"), forbidden},     // Azure WireServer
      {range("192.0.0.192"), forbidden},       // Oracle metadata
      {range("224.0.0.0/4"), forbidden},       // Multicast
      {range("255.255.255.255"), forbidden},   // Broadcast
      {range("10.0.0.0/8"), non_public},       // Private
      {range("100.64.0.0/10"), non_public},    // Carrier NAT
      {range("127.0.0.0/8"), non_public},      // Loopback
      {range("172.16.0.0/12"), non_public},    // Private
      {range("192.0.0.0/24"), non_public},     // Protocol assignments
      {range("192.0.2.0/24"), non_public},     // Documentation
      {range("192.88.99.0/24"), non_public},   // 6to4 relays
      {range("192.168.0.0/16"), non_public},   // Private
      {range("198.18.0.0/15"), non_public},    // Benchmarking
      {range("198.51.100.0/24"), non_public},  // Documentation
      {range("203.0.113.0/24"), non_public},   // Documentation
      {range("240.0.0.0/4"), non_public},      // Reserved
  };
  const auto* block = std::ranges::find_if(blocks, [&](const Block& b) { return b.range.contains(address); });
  return block == std::end(blocks) ? global : block->kind;
}

AddressClass class_of_v6(const IpAddress& address) {
  static const Block blocks[] = {
      {range("::"), forbidden},
      {range("fe80::/10"), forbidden},           // Link-local
      {range("ff00::/8"), forbidden},            // Multicast
      {range("fd00:ec2::/32"), forbidden},       // AWS metadata and credentials
      {range("fd20:ce::254"), forbidden},        // Google metadata
      {range("fd00:c1::a9fe:a9fe"), forbidden},  // Oracle metadata
      {range("fd00:100::100:200"), forbidden},   // Alibaba metadata
      {range("fd00:a9fe:a9fe::1"), forbidden},   // Akamai metadata
      {range("fd00:42::42"), forbidden},         // Scaleway metadata
      {range("2001::/23"), non_public},          // Protocol assignments, Teredo among them
      {range("2001:db8::/32"), non_public},      // Documentation
      {range("2002::/16"), non_public},          // 6to4
      {range("3fff::/20"), non_public},          // Documentation
      {range("2000::/3"), global},
      {range("64:ff9b::/96"), global},  // NAT64, the only way to IPv4 from an IPv6-only network
  };
  const auto* block = std::ranges::find_if(blocks, [&](const Block& b) { return b.range.contains(address); });
  return block == std::end(blocks) ? non_public : block->kind;
}

AddressClass class_of_embedded_v4(const IpAddress& address) {
  struct Embedding {
    Cidr range;
    std::size_t offset;
    std::uint8_t inverted_bits = 0;
  };
  static const Embedding embeddings[] = {
      {range("::/96"), 12},            // IPv4-compatible
      {range("::ffff:0:0:0/96"), 12},  // IPv4-translated
      {range("64:ff9b::/96"), 12},     // NAT64
      {range("64:ff9b:1::/48"), 12},   // Local NAT64
      {range("2002::/16"), 2},         // 6to4
      {range("2001::/32"), 4},         // Teredo's server
      {range("2001::/32"), 12, 0xff},  // Teredo's client
  };
  AddressClass strictest = global;
  for (const auto& embedding : embeddings) {
    if (!embedding.range.contains(address)) continue;
    std::array<std::uint8_t, 4> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = address.bytes()[embedding.offset + i] ^ embedding.inverted_bits;
    }
    strictest = std::max(strictest, class_of_v4(IpAddress::from_v4(bytes)));
  }
  return strictest;
}

}  // namespace

AddressClass classify(const IpAddress& address) {
  if (address.is_loopback()) return non_public;  // ::1 does not embed 0.0.0.1.
  if (address.is_v4()) return class_of_v4(address);
  return std::max(class_of_v6(address), class_of_embedded_v4(address));
}

}  // namespace penstock
