#pragma once

#include "policy/base/address.hpp"

namespace penstock {

enum class AddressClass {
  global,      // Global unicast: any allowed host may have it.
  non_public,  // Reachable only where a rule's `addresses` lists it.
  forbidden,   // Link-local, cloud metadata, multicast and unspecified: never reachable.
};

/// An IPv6 address that embeds an IPv4 one (NAT64, 6to4, Teredo) is no more reachable than that address.
AddressClass classify(const IpAddress& address);

}  // namespace penstock
