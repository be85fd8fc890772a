#include "proxy/server/server.hpp"

#include <cerrno>

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/startup.hpp"
#include "proxy/ingress/dns/responder.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/watch.hpp"
#include "proxy/server/parent_login.hpp"
#include "proxy/server/resources.hpp"
#include "proxy/server/worker.hpp"

namespace penstock::server {
namespace {

// Out of descriptors or memory, accept would fail again at once. Clients wait in the backlog meanwhile.
constexpr Duration pause_after_failed_accept = std::chrono::milliseconds(50);
constexpr int accepts_per_turn = 64;

template <class T>
Status keep(std::optional<T>& place, Result<T> made) {
  if (!made) return made.error();
  place.emplace(std::move(*made));
  return {};
}

}  // namespace

struct Server::Parts {
  Parts(policy::Policy loaded, certs::CertificateAuthority authority, const Clock& time, Options given)
      : clock(time),
        options(std::move(given)),
        policy(std::move(loaded)),
        worker_count(policy.server.workers.value_or(usable_cpus())),
        store(policy, secrets, clock, reporter()),
        limiter(clock),
        leaves(std::move(authority), clock),
        census(policy.server.max_connections.value_or(connections_that_fit(worker_count)),
               policy.server.max_connections_per_client) {}

  credentials::Store::Report reporter() const {
    return options.report ? options.report : credentials::report_on_stderr;
  }
  Status load_secrets();
  Status listen();
  Status open_log();
  Status start_workers();
  net::Task<> accept(const Listening& from);

  const Clock& clock;
  Options options;
  const policy::Policy policy;
  const std::size_t worker_count;
  std::vector<std::string> warnings;
  redaction::KnownSecrets secrets;
  credentials::Store store;
  limits::Limiter limiter;
  certs::LeafCache leaves;
  Census census;
  std::optional<policy::ToolIdentifier> identifier;
  std::optional<net::ClientTls> client_tls;
  std::optional<net::UpstreamTls> upstream_tls;
  std::optional<upstream::Parent> parent;
  std::vector<Listening> listening;
  std::optional<ingress::dns::NameTable> names;
  std::optional<upstream::AddressCheck> address_check;
  std::unique_ptr<audit::Log> log;
  std::vector<std::unique_ptr<Worker>> workers;
  std::size_t next_worker = 0;  // Only the first worker, which accepts, uses it.
};

Status Server::Parts::load_secrets() {
  Result<std::vector<std::string>> loaded = credentials::load_secrets(policy, store, secrets);
  if (!loaded) return loaded.error();
  warnings = std::move(*loaded);
  if (policy.upstream.proxy) {
    if (Status kept = keep(parent, load_parent(*policy.upstream.proxy, secrets)); !kept) return kept;
  }
  return keep(identifier, policy::ToolIdentifier::create(policy, credentials::read_secret));
}

Status Server::Parts::listen() {
  Result<std::vector<Listening>> opened = open_listeners(policy.server.listen, std::move(options.sockets));
  if (!opened) return opened.error();
  listening = std::move(*opened);
  std::vector<Endpoint> own;
  for (const Listening& each : listening) {
    if (each.lent) continue;
    own.push_back(each.endpoint);
    if (!identifier->needs_uid(each.listener)) continue;
    if (Status known = ingress::check_owners_are_known(each.sockets.tcp.get()); !known) return known;
  }
  std::optional<Cidr> synthetic;
  if (policy.server.has_dns_listener()) names.emplace(synthetic.emplace(policy.server.dns_range), clock);
  address_check.emplace(std::move(own), parent ? &parent->settings : nullptr, synthetic);
  return {};
}

Status Server::Parts::open_log() {
  Result<std::unique_ptr<audit::Log>> opened = audit::Log::open(policy.audit.path, clock, {}, options.report);
  if (!opened) return opened.error();
  log = std::move(*opened);
  return {};
}

Status Server::Parts::start_workers() {
  const Shared shared{clock,
                      {policy, *identifier, store},
                      secrets,
                      *log,
                      limiter,
                      leaves,
                      *client_tls,
                      *upstream_tls,
                      *address_check,
                      parent ? &*parent : nullptr,
                      names ? &*names : nullptr,
                      options.on_refusal,
                      reporter()};
  while (workers.size() < worker_count) {
    Result<std::unique_ptr<Worker>> worker = Worker::start(shared);
    if (!worker) return worker.error();
    workers.push_back(std::move(*worker));
  }
  log->write({.event = audit::Event::start});
  for (const Listening& each : listening) {
    workers.front()->spawn([this, &each] { return accept(each); });
    if (!each.sockets.udp) continue;
    workers.back()->spawn([this, &each] {
      return ingress::dns::serve_datagrams({*names, each.listener, each.lent}, each.sockets.udp.get());
    });
  }
  return {};
}

net::Task<> Server::Parts::accept(const Listening& from) {
  for (net::Watch watch(from.sockets.tcp.get());;) {
    co_await watch.readable();
    for (int count = 0; count < accepts_per_turn; ++count) {
      std::optional<net::Accepted> accepted = net::accept_from(from.sockets.tcp.get());
      if (!accepted) {
        if (errno != EAGAIN && errno != ECONNABORTED) co_await net::sleep_for(pause_after_failed_accept);
        break;
      }
      const IpAddress& client = accepted->peer.address;
      if (auto seat = census.enter(client, policy::check_served(from.listener, client))) {
        workers[next_worker++ % workers.size()]->adopt({std::move(*accepted), from, std::move(seat)});
      }
    }
  }
}

Result<std::unique_ptr<Server>> Server::start(policy::Policy policy, certs::CertificateAuthority authority,
                                              const Clock& clock, Options options) {
  auto parts = std::make_unique<Parts>(std::move(policy), std::move(authority), clock, std::move(options));
  Status ready = parts->load_secrets();
  if (ready) ready = keep(parts->client_tls, net::ClientTls::create());
  if (ready) ready = keep(parts->upstream_tls, net::UpstreamTls::create(parts->policy.upstream.ca_file));
  if (ready) ready = parts->listen();
  if (ready) ready = parts->open_log();
  if (ready) ready = parts->start_workers();
  if (!ready) return ready.error();
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  for (const auto& worker : parts_->workers) worker->stop();
  parts_->log->write({.event = audit::Event::stop});
}

std::vector<Server::Bound> Server::listeners() const {
  std::vector<Bound> bound;
  bound.reserve(parts_->listening.size());
  for (const Listening& each : parts_->listening) bound.push_back({each.endpoint, each.listener.mode});
  return bound;
}

std::shared_ptr<const redaction::Matcher> Server::matcher() const { return parts_->secrets.matcher(); }

const std::vector<std::string>& Server::warnings() const { return parts_->warnings; }

}  // namespace penstock::server
