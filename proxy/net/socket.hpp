#pragma once

#include <functional>
#include <optional>

#include <sys/socket.h>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"
#include "proxy/net/task.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::net {

/// An Endpoint in the form that system calls take.
struct SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(const Endpoint& endpoint);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

Endpoint endpoint_of(const sockaddr* address);

struct Accepted {
  Descriptor socket;
  Endpoint peer;
};

// Every socket made here is non-blocking, closed on exec, and sends without delay.
Result<Descriptor> listen_on(const Endpoint& endpoint);
/// Hands over each connection of a listening socket, until cancelled.
Task<> accept_each(int listener, std::function<void(Accepted)> take);
Descriptor open_tcp(int family);
Task<Result<Descriptor>> connect_to(Endpoint endpoint);
/// The same with a socket from `open_tcp`, which may belong to another network namespace.
Task<Result<Descriptor>> connect_to(Endpoint endpoint, Descriptor socket);

Endpoint local_endpoint(int socket);

/// Where the client was connecting before the firewall redirected it. Empty if it was not redirected.
std::optional<Endpoint> original_destination(int socket);

/// Whether the address is one of this network namespace's own.
bool is_local(const IpAddress& address);

}  // namespace penstock::net
