#pragma once

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

// The proxy's ports in the sandbox. The command could not have bound either.
inline constexpr std::uint16_t dns_port = 53;
inline constexpr std::uint16_t transparent_port = 1;

/// Loads these nftables rules into a new network namespace, where "remote" is neither 127.0.0.0/8 nor `own_address`:
///
///     udp dport 53 redirect
///     tcp dport 53 redirect
///     remote, tcp: redirect to :1
///     remote, still: reject
///
/// They go straight to the kernel, since starting nft would be a third of a run's start-up. Closing the socket that
/// is returned waits for the kernel to tidy up, so keep it for a while.
Result<Descriptor> redirect_to_proxy(const IpAddress& own_address);

}  // namespace penstock::sandbox
