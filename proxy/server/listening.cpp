#include "proxy/server/listening.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/dns/responder.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/handover/inheritance.hpp"

namespace penstock::server {
namespace {

using policy::Listener;

// The port that the kernel picks for TCP may be taken for UDP.
constexpr int tries_for_a_free_pair = 16;

Result<ListenerSockets> bind_sockets(const Listener& listener) {
  for (int tries = 1;; ++tries) {
    Result<Descriptor> tcp = net::listen_on(listener.address);
    if (!tcp) return tcp.error();
    if (listener.mode != Listener::Mode::dns) return ListenerSockets{std::move(*tcp)};
    Result<Descriptor> udp = dns::bind_datagrams(net::local_endpoint(tcp->get()));
    if (udp) return ListenerSockets{std::move(*tcp), std::move(*udp)};
    if (listener.address.port != 0 || tries == tries_for_a_free_pair) return udp.error();
  }
}

Result<ListenerSockets> inherit_sockets(const Listener& listener, handover::Inheritance* inheritance) {
  if (inheritance == nullptr) return bind_sockets(listener);
  Descriptor tcp = inheritance->take(handover::socket_name(listener.address, name_of(listener.mode)));
  if (!tcp) return bind_sockets(listener);
  if (listener.mode != Listener::Mode::dns) return ListenerSockets{std::move(tcp)};
  const Endpoint bound = net::local_endpoint(tcp.get());
  Result<Descriptor> udp = inheritance->take(handover::datagram_socket_name(bound));
  if (!*udp) udp = dns::bind_datagrams(bound);
  if (!udp) return udp.error();
  return ListenerSockets{std::move(tcp), std::move(*udp)};
}

/// False unless it is a bound socket of that protocol.
bool take_over(const Descriptor& socket, int protocol) {
  int actual = 0;
  socklen_t size = sizeof actual;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PROTOCOL, &actual, &size) == 0 && actual == protocol &&
         net::local_endpoint(socket.get()).port != 0 && ::fcntl(socket.get(), F_SETFL, O_NONBLOCK) == 0 &&
         ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC) == 0;
}

/// Leaves them as `bind_sockets` would have made them.
Result<ListenerSockets> adopt_sockets(const Listener& listener, ListenerSockets sockets) {
  const bool is_dns = listener.mode == Listener::Mode::dns;
  const bool udp_fits = is_dns ? take_over(sockets.udp, IPPROTO_UDP) : !sockets.udp;
  if (!udp_fits || !take_over(sockets.tcp, IPPROTO_TCP) || ::listen(sockets.tcp.get(), SOMAXCONN) != 0) {
    return Error{Reason::bad_configuration,
                 fmt::format("a {} listener must be given one bound TCP socket and {} UDP socket",
                             name_of(listener.mode), is_dns ? "one bound" : "no")};
  }
  const int on = 1;
  ::setsockopt(sockets.tcp.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (is_dns) dns::report_destinations(sockets.udp.get());
  return sockets;
}

}  // namespace

Result<std::vector<Listening>> open_listeners(const std::vector<Listener>& listeners, std::vector<ListenerSockets> lent,
                                              handover::Inheritance* inheritance) {
  if (!lent.empty() && lent.size() != listeners.size()) {
    return Error{Reason::bad_configuration, fmt::format("the policy has {} listeners, but sockets were given for {}",
                                                        listeners.size(), lent.size())};
  }
  std::vector<Listening> opened;
  for (const Listener& listener : listeners) {
    Result<ListenerSockets> sockets =
        lent.empty() ? inherit_sockets(listener, inheritance) : adopt_sockets(listener, std::move(lent[opened.size()]));
    if (!sockets) return sockets.error();
    const Endpoint endpoint = net::local_endpoint(sockets->tcp.get());
    opened.push_back({opened.size(), std::move(*sockets), endpoint, !lent.empty()});
  }
  return opened;
}

}  // namespace penstock::server
