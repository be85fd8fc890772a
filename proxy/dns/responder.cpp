#include "proxy/dns/responder.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <fmt/format.h>
#include <netinet/in.h>

#include "policy/base/text.hpp"
#include "proxy/dns/message.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/net/watch.hpp"

namespace penstock::dns {
namespace {

constexpr std::size_t max_query_size = 4096;
constexpr std::size_t length_size = 2;
constexpr int queries_per_turn = 64;
constexpr Duration query_timeout = std::chrono::seconds(10);

/// RFC 6761 6.3.
bool is_localhost(const Host& name) { return name.text() == "localhost" || name.text().ends_with(".localhost"); }

template <class Info, class Change>
void edit(cmsghdr* control, Change change) {
  Info info{};
  std::memcpy(&info, CMSG_DATA(control), sizeof info);
  change(info);
  std::memcpy(CMSG_DATA(control), &info, sizeof info);
}

/// Turns "this came to that address" into "send this from that address", by whichever interface the route has.
void reply_from_destination(msghdr& message) {
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (control == nullptr) return;
  if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
    edit<in_pktinfo>(control, [](in_pktinfo& info) { info = {.ipi_spec_dst = info.ipi_addr}; });
  } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
    edit<in6_pktinfo>(control, [](in6_pktinfo& info) { info.ipi6_ifindex = 0; });
  }
}

/// False if no datagram was waiting.
bool answer_datagram(const Responder& responder, int socket) {
  std::array<char, max_query_size> query{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control{};
  net::SocketAddress peer;
  iovec data{query.data(), query.size()};
  msghdr message{.msg_name = peer.get(),
                 .msg_namelen = peer.size,
                 .msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(socket, &message, MSG_DONTWAIT);
  if (size < 0) return false;
  std::optional<std::string> reply =
      responder.reply_to({query.data(), static_cast<std::size_t>(size)}, net::endpoint_of(peer.get()).address);
  if (!reply) return true;
  data = {reply->data(), reply->size()};
  reply_from_destination(message);
  ::sendmsg(socket, &message, MSG_DONTWAIT);  // If it is lost, the client asks again.
  return true;
}

net::Task<bool> await_bytes(net::Stream& stream, std::size_t count) {
  while (stream.input().size() < count) {
    const net::Input arrived = co_await stream.fill();
    if (arrived != net::Input::data) co_return false;
  }
  co_return true;
}

/// False if the connection is to end.
net::Task<bool> answer_next(const Responder& responder, net::Stream& stream, const IpAddress& client) {
  if (const bool began = co_await await_bytes(stream, length_size); !began) co_return false;
  const std::size_t size = read_number(stream.input().view());
  if (size > max_query_size) co_return false;
  if (const bool whole = co_await await_bytes(stream, length_size + size); !whole) co_return false;
  const std::optional<std::string> reply = responder.reply_to(stream.input().view().substr(length_size, size), client);
  stream.input().take(length_size + size);
  if (!reply) co_return false;
  std::string framed;
  append_number(framed, reply->size());
  stream.write(framed + *reply);
  const Status sent = co_await stream.flush();
  co_return !sent.has_error();
}

}  // namespace

std::optional<std::string> Responder::reply_to(std::string_view message, const IpAddress& client) const {
  if (!listener.serves(client)) return std::nullopt;
  std::optional<Query> query = parse_query(message);
  if (!query) return std::nullopt;
  if (query->name && is_missing && is_missing(*query->name)) {
    query->code = Code::no_such_name;
    query->name.reset();
  }
  if (!query->name || query->wanted == Wanted::other) return write_reply(*query, std::nullopt);
  const bool wants_ipv4 = query->wanted == Wanted::ipv4;
  if (is_localhost(*query->name)) return write_reply(*query, IpAddress::parse(wants_ipv4 ? "127.0.0.1" : "::1"));
  if (!wants_ipv4) return write_reply(*query, std::nullopt);
  return write_reply(*query, names.address_for(one_sandbox ? IpAddress() : client, *query->name));
}

Result<Descriptor> bind_datagrams(const Endpoint& endpoint) {
  net::SocketAddress address(endpoint);
  Descriptor socket(::socket(address.storage.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || ::bind(socket.get(), address.get(), address.size) != 0) {
    const int cause = errno;
    return Error{Reason::bad_configuration,
                 fmt::format("cannot listen on {} (UDP): {}", endpoint.to_string(), describe_errno(cause))};
  }
  report_destinations(socket.get());
  return socket;
}

void report_destinations(int socket) {
  const int on = 1;
  // An IPv6 socket reports IPv4 destinations too, as mapped addresses.
  if (::setsockopt(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) != 0) {
    ::setsockopt(socket, IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
  }
}

net::Task<> serve_datagrams(Responder responder, int socket) {
  for (net::Watch watch(socket);;) {
    co_await watch.readable();
    for (int count = 0; count < queries_per_turn && answer_datagram(responder, socket);) ++count;
  }
}

net::Task<> serve_stream(Responder responder, net::Stream& stream, IpAddress client) {
  for (;;) {
    const std::optional<bool> answered = co_await net::within(query_timeout, answer_next(responder, stream, client));
    if (!answered.value_or(false)) co_return;
    co_await net::Loop::current().yield();
  }
}

}  // namespace penstock::dns
