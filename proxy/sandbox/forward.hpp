#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "proxy/net/last_clients.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

/// Listens on a port of 127.0.0.1, and of ::1 if the kernel has IPv6, and adds the sockets to `listeners`.
Status listen_on_loopback(std::uint16_t port, std::vector<Descriptor>& listeners);

struct ForwardedPort;

/// Joins each client of a listener to the same port on the loopback of another network namespace, for `--forward` and
/// `--publish`. The bytes meet no policy. Past 1,024 connections on one listener, or while the port is a console's,
/// they are closed.
class Forwarder {
 public:
  /// Makes a TCP socket of that address family in the other namespace. It is called on the forwarder's thread.
  using SocketMaker = std::function<Descriptor(int family)>;

  /// Starts the one thread when it is first needed.
  Status add(Descriptor listener, SocketMaker make_socket);
  net::LastClients last_clients();
  /// Closes every listener and connection, for good. Safe on any thread.
  void close();

 private:
  struct Nothing {};
  std::mutex mutex_;
  bool is_closed_ = false;
  std::vector<std::shared_ptr<ForwardedPort>> ports_;
  std::unique_ptr<net::LoopThread<Nothing>> thread_;
};

}  // namespace penstock::sandbox
