#include "proxy/sandbox/forward.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/net/delivery.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/console_port.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::sandbox {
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

Task<> relay(Descriptor accepted, Descriptor connected) {
  Stream client(std::move(accepted), net::Peer::client), server(std::move(connected), net::Peer::upstream);
  Task<bool> up = copy(client, server), down = copy(server, client);
  co_await net::first_of(up, down);
  const bool up_is_first = up.done();
  const bool first_is_whole = (up_is_first ? up : down).result();
  bool last_is_whole = false;
  // A server that has stopped reading may still have a reply on its way.
  if (first_is_whole || (up_is_first && client.wire().error_number() == 0)) {
    Task<bool>& rest = up_is_first ? down : up;
    last_is_whole = co_await rest;
  }
  if (first_is_whole && last_is_whole) co_return;
  if (first_is_whole || last_is_whole) {
    const bool up_is_whole = up_is_first ? first_is_whole : last_is_whole;
    Task<> delivery = net::delivery((up_is_whole ? server : client).wire());
    Task<> limit = net::sleep_for(time_to_deliver);
    co_await net::first_of(delivery, limit);
  }
  client.wire().reset_on_close();
  server.wire().reset_on_close();
}

Task<> join(Descriptor client, std::uint16_t port, const Forwarder::SocketMaker& make_socket, int& open,
            int& open_in_all) {
  ++open;
  ++open_in_all;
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
  --open_in_all;
}

Task<> serve(std::shared_ptr<Descriptor> listener, Forwarder::SocketMaker make_socket, int& open_in_all) {
  const std::uint16_t port = net::local_endpoint(listener->get()).port;
  int open = 0;
  net::TaskGroup connections;
  Task<> accepting = net::accept_each(listener->get(), [&](net::Accepted accepted) {
    if (open < max_connections && !is_console_port(port))
      connections.add(join(std::move(accepted.socket), port, make_socket, open, open_in_all));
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

void Forwarder::await_last_clients(net::LastClients::Limit limit) {
  const std::scoped_lock lock(mutex_);
  if (thread_) net::LastClients{listeners_, [this] { return open_ > 0; }}.await(*thread_, limit);
}

void Forwarder::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  thread_.reset();
}

Status Forwarder::add(Descriptor listener, SocketMaker make_socket) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return {};
  if (!thread_) {
    auto started = net::LoopThread<Nothing>::start(system_clock(), [] { return Nothing(); });
    if (!started) return started.error();
    thread_ = std::move(*started);
  }
  listeners_.push_back(listener.get());
  thread_->spawn([this, socket = std::make_shared<Descriptor>(std::move(listener)),
                  make_socket = std::move(make_socket)] { return serve(socket, make_socket, open_); });
  return {};
}

}  // namespace penstock::sandbox
