#include "proxy/ingress/socket_owner.hpp"

#include <cstring>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/net/socket.hpp"

namespace penstock::ingress {
namespace {

template <class Body>
struct Message {
  nlmsghdr header;
  Body body;
};

/// The TCP socket with these two ends; failing that, the kernel gives one that listens on `local`.
std::optional<inet_diag_msg> find_socket(const Endpoint& local, const Endpoint& remote) {
  Message<inet_diag_req_v2> request{};
  request.header = {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  request.body.sdiag_family = local.address.is_v4() ? AF_INET : AF_INET6;
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = htons(local.port);
  id.idiag_dport = htons(remote.port);
  std::memcpy(id.idiag_src, local.address.bytes().data(), local.address.bytes().size());
  std::memcpy(id.idiag_dst, remote.address.bytes().data(), remote.address.bytes().size());
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  // The kernel answers before `send` returns. The attributes after the fixed part are cut off.
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || ::send(kernel.get(), &request, sizeof request, 0) < 0) return std::nullopt;
  Message<inet_diag_msg> reply{};
  sockaddr_nl sender{};
  socklen_t sender_size = sizeof sender;
  const ssize_t size =
      ::recvfrom(kernel.get(), &reply, sizeof reply, 0, reinterpret_cast<sockaddr*>(&sender), &sender_size);
  if (size != sizeof reply || sender.nl_pid != 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
  return reply.body;
}

}  // namespace

std::optional<std::uint32_t> owner_of_peer(int socket, const Endpoint& peer) {
  const std::optional<Endpoint> original = net::original_destination(socket);
  const std::optional<inet_diag_msg> found = find_socket(peer, original ? *original : net::local_endpoint(socket));
  // A socket that was closed has no inode, and may be reported as root's.
  if (!found || found->idiag_state == TCP_LISTEN || found->idiag_inode == 0) return std::nullopt;
  // After a reset, the same two ends could be those of someone else's new connection.
  if (net::SocketAddress still; ::getpeername(socket, still.get(), &still.size) != 0) return std::nullopt;
  return found->idiag_uid;
}

Status check_owners_are_known(int listener) {
  const Endpoint local = net::local_endpoint(listener);
  if (find_socket(local, {local.address, 0})) return {};
  return Error{Reason::bad_configuration,
               "match.uid needs the kernel to say who owns a socket, and it will not: allow AF_NETLINK sockets and "
               "load the tcp_diag module, or match by source or token"};
}

}  // namespace penstock::ingress
