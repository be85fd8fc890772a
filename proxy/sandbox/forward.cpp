#include "proxy/sandbox/forward.hpp"

#include <algorithm>

#include "proxy/net/deadline.hpp"
#include "proxy/net/delivery.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/console_port.hpp"
#include "proxy/tls/reset_unless_complete.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::sandbox {

struct ForwardedPort {
  Descriptor listener;
  int open = 0;  // Only the forwarder's thread touches it.
};

namespace {

using net::Stream;
using net::Task;

constexpr int max_connections = 1024;
constexpr Duration time_to_deliver = std::chrono::seconds(30);

/// Whether `from` ended in good order and `to` was told so.
Task<bool> copy(Stream& from, Stream& to) {
  for (;;) {
    const net::Input input = co_await from.fill();
    if (input == net::Input::failed) co_return false;
    to.write(from.input().view());
    from.input().clear();
    Task<Status> sending = input == net::Input::end ? to.end_output() : to.flush();
    const Status sent = co_await sending;
    if (!sent || input == net::Input::end) co_return sent.has_value();
  }
}

/// A peer that has stopped reading may first have sent all that it meant to, which must still arrive.
Task<> deliver_if_whole(Task<bool>& copying, Stream& to) {
  if (const bool is_whole = co_await copying; is_whole) co_await net::delivery(to.wire());
}

Task<> relay(Descriptor accepted, Descriptor connected) {
  Stream client(std::move(accepted), net::Peer::client), server(std::move(connected), net::Peer::upstream);
  net::ResetUnlessComplete ending{client, server};
  const net::Upload queued(
      [&] { return net::combined(net::progress_of(client.wire()), net::progress_of(server.wire())); });
  Task<bool> up = copy(client, server), down = copy(server, client);
  co_await net::first_of(up, down);
  const bool up_is_first = up.done();
  Stream& from = up_is_first ? client : server;
  Stream& to = up_is_first ? server : client;
  Task<bool>& rest = up_is_first ? down : up;
  const bool is_whole = (up_is_first ? up : down).result();
  if (is_whole) ending.complete = co_await rest;
  if (ending.complete || (!is_whole && from.wire().error_number() != 0)) co_return;

  Task<> finishing = is_whole ? net::delivery(to.wire()) : deliver_if_whole(rest, from);
  Task<> limit = net::sleep_for(time_to_deliver);
  co_await net::first_of(finishing, limit);
}

Task<> join(Descriptor client, std::uint16_t port, const Forwarder::SocketMaker& make_socket, int& open) {
  ++open;
  for (const int family : {AF_INET, AF_INET6}) {
    const Endpoint loopback{*IpAddress::parse(family == AF_INET ? "127.0.0.1" : "::1"), port};
    Task<Result<Descriptor>> connecting = net::connect_to(loopback, make_socket(family));
    Result<Descriptor> server = co_await connecting;
    if (!server) continue;
    Task<> relaying = relay(std::move(client), std::move(*server));
    co_await relaying;
    break;
  }
  --open;
}

Task<> serve(std::shared_ptr<ForwardedPort> port, Forwarder::SocketMaker make_socket) {
  const std::uint16_t number = net::local_endpoint(port->listener.get()).port;
  net::TaskGroup connections;
  Task<> accepting = net::accept_each(port->listener.get(), [&](net::Accepted accepted) {
    if (port->open < max_connections && !is_console_port(number))
      connections.add(join(std::move(accepted.socket), number, make_socket, port->open));
  });
  co_await accepting;
}

}  // namespace

Status listen_on_loopback(std::uint16_t port, std::vector<Descriptor>& listeners) {
  for (const char* text : {"127.0.0.1", "::1"}) {
    const IpAddress address = *IpAddress::parse(text);
    Result<Descriptor> socket = net::listen_on({address, port});
    if (socket) {
      listeners.push_back(std::move(*socket));
    } else if (address.is_v4() || net::listen_on({address, 0})) {
      return socket.error();
    }
  }
  return {};
}

net::LastClients Forwarder::last_clients() {
  const std::scoped_lock lock(mutex_);
  if (!thread_) return {};
  std::vector<int> listeners;
  listeners.reserve(ports_.size());
  for (const auto& port : ports_) listeners.push_back(port->listener.get());
  return net::LastClients::of(*thread_, listeners,
                              [this] { return std::ranges::any_of(ports_, &ForwardedPort::open); });
}

void Forwarder::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  thread_.reset();
  ports_.clear();
}

Status Forwarder::add(Descriptor listener, SocketMaker make_socket) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return {};
  if (!thread_) {
    auto started = net::LoopThread<Nothing>::start(system_clock(), [] { return Nothing(); });
    if (!started) return started.error();
    thread_ = std::move(*started);
  }
  ports_.push_back(std::make_shared<ForwardedPort>());
  ports_.back()->listener = std::move(listener);
  thread_->spawn([port = ports_.back(), make_socket = std::move(make_socket)] { return serve(port, make_socket); });
  return {};
}

}  // namespace penstock::sandbox
