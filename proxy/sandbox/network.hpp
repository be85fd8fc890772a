#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/sandbox/redirection.hpp"

namespace penstock::sandbox {

// AI_ADDRCONFIG lookups fail without an address outside 127/8. This is the dummy address of RFC 7600.
inline constexpr std::string_view own_address = "192.0.0.8";

/// Sockets that listen in the sandbox's network namespace, and that penstock serves from outside it.
struct Listeners {
  Descriptor transparent;
  Descriptor dns_udp;
  Descriptor dns_tcp;
  std::vector<Descriptor> forwarded;
};

/// Sets up a new network namespace, which has only loopback: all DNS goes to the DNS sockets, and all TCP for other
/// hosts to the transparent one. The rest is refused. `rules` is given the socket that `redirect_to_proxy` returns.
Result<Listeners> set_up_network(const std::set<std::uint16_t>& forwarded_ports, Descriptor& rules);

}  // namespace penstock::sandbox
