#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "policy/types/descriptor.hpp"
#include "policy/types/process.hpp"

namespace penstock::sandbox {

// The proxy's ports in the sandbox. The command could not have bound either.
inline constexpr std::uint16_t dns_port = 53;
inline constexpr std::uint16_t transparent_port = 1;

/// Sockets that listen in the sandbox's network namespace, and that penstock serves from outside it.
struct Listeners {
  Descriptor transparent;
  Descriptor dns_udp;
  Descriptor dns_tcp;
  std::vector<Descriptor> forwarded;
};

/// Sets up a new network namespace, which has only loopback.
Result<Listeners> set_up_network(const std::set<std::uint16_t>& forwarded_ports);

/// Starts nft, which needs CAP_NET_ADMIN as an ambient capability. Its rules send all DNS to the DNS sockets, and all
/// TCP for other hosts to the transparent one. The rest is refused.
Result<Process> start_redirecting();
Status finish_redirecting(Result<Process>& nft);

}  // namespace penstock::sandbox
