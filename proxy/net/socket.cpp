#include "proxy/net/socket.hpp"

#include <cerrno>
#include <cstring>

#include <boost/asio/generic/stream_protocol.hpp>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "policy/base/text.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/loop_core.hpp"
#include "proxy/net/watch.hpp"

namespace penstock::net {
namespace {

using Protocol = boost::asio::generic::stream_protocol;
using AsioSocket = boost::asio::basic_stream_socket<Protocol, Executor>;
using ErrorCode = boost::system::error_code;

// SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST. Their headers clash with the C library's.
constexpr int original_destination_option = 80;
// Or the kernel would queue megabytes for a slow reader, which would then look like a fast one.
constexpr int most_unsent = 128 * 1024;
// Out of descriptors or memory, accept would fail again at once. Clients wait in the backlog meanwhile.
constexpr Duration pause_after_failed_accept = std::chrono::milliseconds(50);
constexpr int accepts_per_turn = 64;

void enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

}  // namespace

Descriptor open_tcp(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  // An accepted socket inherits these from its listener.
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent, sizeof most_unsent);
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
  enable(socket, SOL_SOCKET, SO_KEEPALIVE);
  return socket;
}

SocketAddress::SocketAddress(const Endpoint& endpoint) {
  const auto bytes = endpoint.address.bytes();
  if (endpoint.address.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    std::memcpy(&v4.sin_addr, bytes.data(), sizeof v4.sin_addr);
    std::memcpy(&storage, &v4, size = sizeof v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    std::memcpy(&v6.sin6_addr, bytes.data(), sizeof v6.sin6_addr);
    std::memcpy(&storage, &v6, size = sizeof v6);
  }
}

Endpoint endpoint_of(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    sockaddr_in6 v6{};
    std::memcpy(&v6, address, sizeof v6);
    return {IpAddress::from_v6(v6.sin6_addr.s6_addr), ntohs(v6.sin6_port)};
  }
  sockaddr_in v4{};
  std::memcpy(&v4, address, sizeof v4);
  std::array<std::uint8_t, 4> bytes{};
  std::memcpy(bytes.data(), &v4.sin_addr, bytes.size());
  return {IpAddress::from_v4(bytes), ntohs(v4.sin_port)};
}

Result<Descriptor> listen_on(const Endpoint& endpoint) {
  SocketAddress address(endpoint);
  Descriptor socket = open_tcp(address.storage.ss_family);
  if (socket) enable(socket, SOL_SOCKET, SO_REUSEADDR);
  if (!socket || ::bind(socket.get(), address.get(), address.size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    const int cause = errno;
    return Error{Reason::bad_configuration,
                 fmt::format("cannot listen on {}: {}", endpoint.to_string(), describe_errno(cause))};
  }
  return socket;
}

Task<> accept_each(int listener, std::function<void(Accepted)> take) {
  const int on = 1;
  ::ioctl(listener, FIONBIO, &on);
  for (Watch watch(listener);;) {
    co_await watch.readable();
    int failure = 0;
    for (int count = 0; count < accepts_per_turn && failure == 0; ++count) {
      // Asio's accept would take four more system calls to give a socket that is set up like this.
      SocketAddress peer;
      Descriptor socket(::accept4(listener, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      failure = socket ? 0 : errno;
      if (socket) take({std::move(socket), endpoint_of(peer.get())});
    }
    if (failure != 0 && failure != EAGAIN && failure != ECONNABORTED) co_await sleep_for(pause_after_failed_accept);
  }
}

Task<Result<Descriptor>> connect_to(Endpoint endpoint) {
  return connect_to(endpoint, open_tcp(endpoint.address.is_v4() ? AF_INET : AF_INET6));
}

Task<Result<Descriptor>> connect_to(Endpoint endpoint, Descriptor socket) {
  if (!socket && (errno == EMFILE || errno == ENFILE))
    co_return Error{Reason::overloaded, "the proxy is out of descriptors"};
  if (!socket) co_return Error{Reason::connect_failed, describe_errno(errno)};
  SocketAddress address(endpoint);
  const Protocol::endpoint peer(address.get(), address.size);
  AsioSocket connecting(Loop::current().core().io.get_executor());
  ErrorCode error;
  connecting.assign(peer.protocol(), socket.get(), error);  // NOLINT(bugprone-unused-return-value): same as error
  if (!error) {
    socket.release();
    Handover<ErrorCode> outcome;
    connecting.async_connect(peer, outcome.sender());
    error = co_await outcome.value();
  }
  if (error) co_return Error{Reason::connect_failed, describe_errno(error.value())};
  co_return Descriptor(connecting.release());
}

Endpoint local_endpoint(int socket) {
  SocketAddress address;
  ::getsockname(socket, address.get(), &address.size);
  return endpoint_of(address.get());
}

std::optional<Endpoint> original_destination(int socket) {
  const Endpoint local = local_endpoint(socket);
  SocketAddress address;
  const int level = local.address.is_v4() ? IPPROTO_IP : IPPROTO_IPV6;
  if (::getsockopt(socket, level, original_destination_option, address.get(), &address.size) != 0) return std::nullopt;
  const Endpoint original = endpoint_of(address.get());
  if (original == local) return std::nullopt;
  return original;
}

bool is_local(const IpAddress& address) {
  SocketAddress candidate(Endpoint{address, 0});
  const Descriptor probe(::socket(candidate.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return !probe || ::bind(probe.get(), candidate.get(), candidate.size) == 0 || errno != EADDRNOTAVAIL;
}

}  // namespace penstock::net
