#include "proxy/server/worker.hpp"

#include "proxy/ingress/dns/responder.hpp"
#include "proxy/ingress/ingress.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::server {
namespace {

constexpr Duration time_to_be_turned_away = std::chrono::seconds(2);

net::Task<> serve_connection(ingress::Context& context, Incoming incoming) {
  net::Stream stream(std::move(incoming.accepted.socket), net::Peer::client);
  const Endpoint& peer = incoming.accepted.peer;
  const policy::Listener& listener = incoming.from.listener;
  if (listener.mode == policy::Listener::Mode::dns) {
    if (incoming.seat->refusal()) co_return;
    const ingress::dns::Responder responder{*context.names, listener, incoming.from.lent};
    co_return co_await ingress::dns::serve_stream(responder, stream, peer.address);
  }
  pipeline::Client client{listener, peer, peer.to_string(), std::nullopt, incoming.seat->refusal()};
  if (!incoming.from.lent && context.services.snapshot.identifier.needs_uid(listener)) {
    client.uid = ingress::owner_of_peer(stream.wire().descriptor(), peer);
  }
  net::Task<> serving = ingress::serve_client(context, stream, std::move(client));
  if (incoming.seat->refusal()) {
    net::Task<> timeout = net::sleep_for(time_to_be_turned_away);
    co_await net::first_of(serving, timeout);
  } else {
    co_await serving;
  }
}

}  // namespace

Result<std::unique_ptr<Worker>> Worker::start(const Shared& shared) {
  std::unique_ptr<Worker> worker(new Worker(shared.clock));
  std::promise<Status> started;
  std::future<Status> outcome = started.get_future();
  worker->thread_ = std::thread(&Worker::run, worker.get(), shared, std::move(started));
  if (const Status status = outcome.get(); !status) return status.error();
  return worker;
}

void Worker::run(const Shared& shared, std::promise<Status> started) {
  loop_.enter();
  Result<upstream::Connector> connector = upstream::Connector::create(
      shared.snapshot.policy.upstream, shared.address_check, shared.upstream_tls, shared.parent);
  if (!connector) return started.set_value(connector.error());

  upstream::Pool pool(std::move(*connector));
  pipeline::Services services{
      shared.snapshot, shared.log,        shared.limiter,       redaction::KnownSecrets::View(shared.secrets), pool,
      shared.grants,   shared.on_refusal, shared.standing_grant};
  ingress::Context context{services, shared.leaves, shared.client_tls, shared.names, shared.report};
  net::TaskGroup tasks;
  context_ = &context;
  tasks_ = &tasks;
  started.set_value({});
  loop_.run();
  services.stopping = true;
}

void Worker::spawn(std::function<net::Task<>()> start_task) {
  loop_.post([this, start_task = std::move(start_task)] { tasks_->add(start_task()); });
}

void Worker::adopt(Incoming incoming) {
  spawn([this, held = std::make_shared<Incoming>(std::move(incoming))] {
    return serve_connection(*context_, std::move(*held));
  });
}

void Worker::evict(grants::GrantPtr grant) {
  loop_.post([this, grant = std::move(grant)] { context_->services.tenants.evict(*grant); });
}

void Worker::stop() {
  loop_.stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace penstock::server
