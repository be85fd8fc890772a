#include "proxy/sandbox/forward.hpp"

#include <array>
#include <memory>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/net/socket.hpp"

namespace penstock::sandbox {
namespace {

constexpr long max_connections = 256;
constexpr std::chrono::milliseconds pause_after_failed_accept{50};

/// Shared by the two threads of a connection.
struct Link {
  std::shared_ptr<const std::uint16_t> port;  // Its owners count the connections.
  Descriptor client;
  Descriptor upstream;
};

Descriptor connect_to_loopback(std::uint16_t port) {
  for (const char* text : {"127.0.0.1", "::1"}) {
    net::SocketAddress address({*IpAddress::parse(text), port});
    Descriptor socket(::socket(address.get()->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (socket && ::connect(socket.get(), address.get(), address.size) == 0) return socket;
  }
  return {};
}

void copy(int from, int to) {
  std::array<char, 65536> block;
  ssize_t size = 0;
  while ((size = TEMP_FAILURE_RETRY(::recv(from, block.data(), block.size(), 0))) > 0) {
    for (const char* next = block.data(); size > 0;) {
      const ssize_t sent = TEMP_FAILURE_RETRY(::send(to, next, static_cast<std::size_t>(size), MSG_NOSIGNAL));
      if (sent < 0) return;  // The other direction's read fails too, and ends the connection.
      next += sent;
      size -= sent;
    }
  }
  ::shutdown(to, size == 0 ? SHUT_WR : SHUT_RDWR);
}

template <class Work>
bool try_in_background(Work work) {
  try {
    std::thread(std::move(work)).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void join(const std::shared_ptr<Link>& link) {
  link->upstream = connect_to_loopback(*link->port);
  if (link->upstream && try_in_background([link] { copy(link->client.get(), link->upstream.get()); })) {
    copy(link->upstream.get(), link->client.get());
  }
}

[[noreturn]] void accept_clients(const Descriptor& listener) {
  const auto port = std::make_shared<const std::uint16_t>(net::local_endpoint(listener.get()).port);
  ::fcntl(listener.get(), F_SETFL, 0);
  for (;;) {
    std::optional<net::Accepted> accepted = net::accept_from(listener.get());
    if (!accepted) {
      std::this_thread::sleep_for(pause_after_failed_accept);
    } else if (port.use_count() <= max_connections) {
      ::fcntl(accepted->socket.get(), F_SETFL, 0);
      const auto link = std::make_shared<Link>(Link{port, std::move(accepted->socket)});
      try_in_background([link] { join(link); });
    }
  }
}

}  // namespace

void forward_to_host(Descriptor listener) {
  std::thread([socket = std::move(listener)] { accept_clients(socket); }).detach();
}

}  // namespace penstock::sandbox
