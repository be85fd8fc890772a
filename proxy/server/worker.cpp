#include "proxy/server/worker.hpp"

#include "proxy/dns/policy_names.hpp"
#include "proxy/dns/responder.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/ingress/ingress.hpp"
#include "proxy/ingress/intercept.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/until.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::server {
namespace {

constexpr Duration time_to_be_turned_away = std::chrono::seconds(2);

/// The same snapshot with a count of its own, so that the exchanges of different workers share no cache line.
pipeline::SnapshotPtr for_this_worker(pipeline::SnapshotPtr shared) {
  const auto holder = std::make_shared<pipeline::SnapshotPtr>(std::move(shared));
  return {holder, holder->get()};
}

bool is_search_miss(const pipeline::Snapshot& snapshot, const Host& name) {
  std::vector<const policy::Tool*> amended;
  for (const auto* tools : {&snapshot.by_tool, &snapshot.by_grant}) {
    for (const auto& [key, tool] : *tools) amended.push_back(tool.get());
  }
  return dns::is_search_miss(snapshot.policy, name, amended);
}

dns::Responder responder_for(ingress::Context& context, const Listening& from, const policy::Listener& listener) {
  // The sandbox of a run has no search list.
  return {*context.names, listener, from.lent, [&context, &from](const Host& name) {
            return !from.lent && is_search_miss(*context.services.snapshot, name);
          }};
}

net::Task<> serve_dns_datagrams(ingress::Context& context, const Listening& from) {
  for (;;) {
    const pipeline::SnapshotPtr snapshot = context.services.snapshot;
    const dns::Responder responder = responder_for(context, from, from.in(snapshot->policy));
    const net::Task<> serving = dns::serve_datagrams(responder, from.sockets.udp.get());
    co_await context.services.reloaded.wait();
  }
}

net::Task<> serve_dns_stream(ingress::Context& context, const Listening& from, net::Stream& stream, IpAddress client) {
  policy::Listener listener = from.in(context.services.snapshot->policy);
  const dns::Responder responder = responder_for(context, from, listener);
  net::Task<> serving = dns::serve_stream(responder, stream, client);
  while (!serving.done()) {
    co_await net::until(context.services.reloaded, serving);
    listener = from.in(context.services.snapshot->policy);
  }
}

std::shared_ptr<const pipeline::Program> program_of(pipeline::Services& services, int socket) {
  std::optional<pipeline::Program> program = services.attribute ? services.attribute(socket) : std::nullopt;
  if (!program) return nullptr;
  program->name = services.secrets.matcher()->masked_for_log(program->name);
  return std::make_shared<const pipeline::Program>(std::move(*program));
}

net::Task<> serve_connection(ingress::Context& context, Incoming incoming) {
  net::Stream stream(std::move(incoming.accepted.socket), net::Peer::client);
  const Endpoint& peer = incoming.accepted.peer;
  const Listening& from = incoming.from;
  if (from.in(context.services.snapshot->policy).mode == policy::Listener::Mode::dns) {
    if (incoming.slot->refusal()) co_return;
    co_return co_await serve_dns_stream(context, from, stream, peer.address);
  }
  pipeline::Arrival arrival{{from.index, peer, peer.to_string(), std::nullopt, incoming.slot->refusal()}};
  pipeline::Client& client = arrival.client;
  client.program = program_of(context.services, stream.wire().descriptor());
  if (!from.lent)
    client.find_uid = [&stream, &peer] { return ingress::owner_of_peer(stream.wire().descriptor(), peer); };
  // Before the client has had time to close its socket.
  if (client.find_uid && context.services.snapshot->identifier.needs_uid(from.in(context.services.snapshot->policy))) {
    client.uid = std::exchange(client.find_uid, {})();
  }
  net::Task<> serving = ingress::serve_client(context, stream, arrival);
  if (incoming.slot->refusal()) {
    net::Task<> timeout = net::sleep_for(time_to_be_turned_away);
    co_await net::first_of(serving, timeout);
  } else {
    co_await serving;
  }
}

}  // namespace

/// What a worker's connections use, on its thread alone.
struct Worker::State {
  State(const Shared& shared, upstream::Connector connector, audit::Tally& tally)
      : pool(std::move(connector)),
        services{.snapshot = for_this_worker(shared.snapshot),
                 .log = shared.log,
                 .limiter = shared.limiter,
                 .secrets = redaction::KnownSecrets::View(shared.secrets),
                 .pool = pool,
                 .grants = shared.grants,
                 .memory = shared.memory,
                 .on_refusal = shared.on_refusal,
                 .standing_grant = shared.standing_grant,
                 .approvals = shared.approvals,
                 .chooser = &shared.chooser,
                 .make_check = pipeline::make_protocol_check,
                 .stand_ins = &shared.stand_ins,
                 .tunnel_protocols = pipeline::all_tunnel_protocols,
                 .attribute = shared.attribute},
        context{services, shared.leaves, shared.client_tls, shared.names, shared.report} {
    services.on_record = [&tally, &webhook = shared.webhook, observe = shared.on_record,
                          counts = shared.snapshot->policy.server.metrics.has_value()](const audit::Record& record) {
      if (counts) tally.count(record);
      webhook.note(record);
      observe(record);
    };
    services.accept_tls = [this](net::Stream& client, const Host& host) {
      return ingress::accept_tls_as(context, client, host, net::Prefer::http_1);
    };
    context.admit_stream = [&connections = shared.connections](const IpAddress& client) {
      return connections.enter_stream(client);
    };
  }

  upstream::Pool pool;
  pipeline::Services services;
  ingress::Context context;
};

Result<std::unique_ptr<Worker>> Worker::start(const Shared& shared) {
  std::unique_ptr<Worker> worker(new Worker);
  const auto make_state = [&]() -> Result<std::shared_ptr<State>> {
    auto connector = upstream::Connector::create(shared.snapshot->policy.upstream, shared.address_check,
                                                 shared.upstream_tls, shared.parent);
    if (!connector) return connector.error();
    return std::make_shared<State>(shared, std::move(*connector), worker->tally_);
  };
  auto started = net::LoopThread<std::shared_ptr<State>>::start(shared.clock, make_state,
                                                                [](auto& state) { state->services.stopping = true; });
  if (!started) return started.error();
  worker->thread_ = std::move(*started);
  return worker;
}

ingress::Context& Worker::context() { return thread_->local()->context; }

pipeline::Services& Worker::services() { return context().services; }

void Worker::adopt(Incoming incoming) {
  spawn([this, held = std::make_shared<Incoming>(std::move(incoming))] {
    return serve_connection(context(), std::move(*held));
  });
}

void Worker::serve_names(const Listening& listening, Gate& gate) {
  spawn([this, &listening, &gate] {
    return gate.run([this, &listening] { return serve_dns_datagrams(context(), listening); });
  });
}

void Worker::apply(pipeline::SnapshotPtr snapshot, bool has_other_roots) {
  const auto applied = std::make_shared<std::promise<void>>();
  const std::future<void> outcome = applied->get_future();
  thread_->post([this, applied, has_other_roots, snapshot = std::move(snapshot)] {
    if (has_other_roots) services().pool.start_afresh();
    services().snapshot = for_this_worker(snapshot);
    services().pool.connector().set_timeout(snapshot->policy.upstream.timeouts.connect);
    services().reloaded.notify();
    applied->set_value();
  });
  outcome.wait();
}

void Worker::relieve_memory() {
  spawn([this] { return services().memory_bindings.relieve(services().memory); });
}

void Worker::review() {
  thread_->post([this] { services().reloaded.notify(); });
}

void Worker::drain(bool is_handing_over) {
  thread_->post([this, is_handing_over] {
    services().is_handing_over = is_handing_over;
    is_handing_over ? http::begin_slow_drain() : http::begin_drain();
  });
}

void Worker::evict(grants::GrantPtr grant) {
  thread_->post([this, grant = std::move(grant)] { services().grant_bindings.evict(*grant); });
}

}  // namespace penstock::server
