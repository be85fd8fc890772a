#include "proxy/server/server.hpp"

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/startup.hpp"
#include "proxy/ingress/dns/responder.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/server/accepting.hpp"
#include "proxy/server/admin/admin.hpp"
#include "proxy/server/admin/grant_routes.hpp"
#include "proxy/server/audit_log.hpp"
#include "proxy/server/mint_record.hpp"
#include "proxy/server/parent_login.hpp"
#include "proxy/server/resources.hpp"
#include "proxy/server/worker.hpp"

namespace penstock::server {
namespace {

constexpr Duration expiry_interval = std::chrono::milliseconds(200);

net::Task<> expire_regularly(grants::Table& grants) {
  for (;;) {
    co_await net::sleep_for(expiry_interval);
    grants.expire();
  }
}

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

  ~Parts() {
    workers.clear();
    store.stop();  // Its thread uses members that would go before it.
  }

  credentials::Store::Report reporter() const {
    return options.report ? options.report : credentials::report_on_stderr;
  }
  Status load_secrets();
  Status open_admin();
  Status listen();
  Status open_log();
  Status start_minting();
  Status start_workers();
  Status issue_standing_grant();
  void on_grant(const grants::GrantPtr& grant);
  net::Task<> accept(const Listening& from);

  const Clock& clock;
  Options options;
  const policy::Policy policy;
  const std::size_t worker_count;
  std::vector<std::string> warnings;
  redaction::KnownSecrets secrets;
  credentials::Store store;
  limits::Limiter limiter;
  grants::Table grants{clock, secrets, [this](const grants::GrantPtr& grant) { on_grant(grant); }};
  grants::GrantPtr standing_grant;
  certs::LeafCache leaves;
  Census census;
  std::optional<policy::ToolIdentifier> identifier;
  std::optional<net::ClientTls> client_tls;
  std::optional<net::UpstreamTls> upstream_tls;
  std::optional<upstream::Parent> parent;
  std::vector<Listening> listening;
  std::unique_ptr<Admin> admin;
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

Status Server::Parts::open_admin() {
  if (!policy.server.admin || options.sole_tool) return {};
  auto opened = Admin::open(*policy.server.admin, grant_routes({grants, policy, listening, secrets}), secrets);
  if (!opened) return opened.error();
  admin = std::move(*opened);
  return {};
}

Status Server::Parts::issue_standing_grant() {
  if (!options.sole_tool) return {};
  const Result<grants::Issued> issued = grants.create({.tool = *options.sole_tool});
  if (!issued) return issued.error();
  standing_grant = issued->grant;
  return {};
}

Status Server::Parts::listen() {
  Result<std::vector<Listening>> opened = open_listeners(policy.server.listen, std::move(options.sockets));
  if (!opened) return opened.error();
  listening = std::move(*opened);
  std::vector<Endpoint> own;
  // Even where another process serves it.
  if (const auto& named = policy.server.admin; named && named->address) {
    own.push_back(admin ? *admin->endpoint() : *named->address);
  }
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
  Result<std::unique_ptr<audit::Log>> opened = open_audit_log(policy.audit, secrets, clock, options.report, warnings);
  if (!opened) return opened.error();
  log = std::move(*opened);
  log->write({.event = audit::Event::start});
  return {};
}

Status Server::Parts::start_minting() {
  const auto connect = [this] {
    return upstream::Connector::create(policy.upstream, *address_check, *upstream_tls, parent ? &*parent : nullptr);
  };
  return store.start(connect, [this](const credentials::MintEvent& event) { log->write(record_of(event)); });
}

Status Server::Parts::start_workers() {
  const Shared shared{clock,
                      {policy, *identifier, store},
                      secrets,
                      *log,
                      limiter,
                      grants,
                      standing_grant,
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
  if (admin) {
    workers.back()->spawn([this] { return admin->serve(); });
    workers.back()->spawn([this] { return expire_regularly(grants); });
  }
  for (const Listening& each : listening) {
    workers.front()->spawn([this, &each] { return accept(each); });
    if (!each.sockets.udp) continue;
    workers.back()->spawn([this, &each] {
      return ingress::dns::serve_datagrams({*names, each.listener, each.lent}, each.sockets.udp.get());
    });
  }
  return {};
}

void Server::Parts::on_grant(const grants::GrantPtr& grant) {
  const grants::State state = grant->state;
  const std::string source = grant->source ? grant->source->to_string() : "";
  log->write({.event = audit::Event::grant,
              .action = state == grants::State::live      ? "create"
                        : state == grants::State::revoked ? "revoke"
                                                          : "expire",
              .tool = grant->tool,
              .grant = grant->id,
              .labels = grant->labels,
              .expires_at = grant->expires_at,
              .client = source});
  if (state == grants::State::live) return;
  for (const auto& worker : workers) worker->evict(grant);
  store.end_grant(grant->id);
}

net::Task<> Server::Parts::accept(const Listening& from) {
  return accept_each(from.sockets.tcp.get(), [this, &from](net::Accepted accepted) {
    const IpAddress client = accepted.peer.address;
    if (auto seat = census.enter(client, policy::check_served(from.listener, client))) {
      workers[next_worker++ % workers.size()]->adopt({std::move(accepted), from, std::move(seat)});
    }
  });
}

Result<std::unique_ptr<Server>> Server::start(policy::Policy policy, certs::CertificateAuthority authority,
                                              const Clock& clock, Options options) {
  auto parts = std::make_unique<Parts>(std::move(policy), std::move(authority), clock, std::move(options));
  Status ready = forbid_core_dumps();
  if (ready) ready = parts->load_secrets();
  if (ready) ready = keep(parts->client_tls, net::ClientTls::create());
  if (ready) ready = keep(parts->upstream_tls, net::UpstreamTls::create(parts->policy.upstream.ca_file));
  if (ready) ready = parts->open_admin();
  if (ready) ready = parts->listen();
  if (ready) ready = parts->open_log();
  if (ready) ready = parts->start_minting();
  if (ready) ready = parts->issue_standing_grant();
  if (ready) ready = parts->start_workers();
  if (!ready) return ready.error();
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  for (const auto& worker : parts_->workers) worker->stop();
  parts_->grants.expire();
  for (const grants::GrantPtr& grant : parts_->grants.list()) parts_->grants.revoke(grant->id);
  parts_->store.stop();
  parts_->log->write({.event = audit::Event::stop});
}

std::vector<Server::Bound> Server::listeners() const {
  std::vector<Bound> bound;
  bound.reserve(parts_->listening.size());
  for (const Listening& each : parts_->listening) bound.push_back({each.endpoint, each.listener.mode});
  return bound;
}

std::optional<std::string> Server::admin_address() const {
  if (!parts_->admin) return std::nullopt;
  const std::optional<Endpoint> endpoint = parts_->admin->endpoint();
  return endpoint ? endpoint->to_string() : parts_->policy.server.admin->socket;
}

std::shared_ptr<const redaction::Matcher> Server::matcher() const { return parts_->secrets.matcher(); }

const std::vector<std::string>& Server::warnings() const { return parts_->warnings; }

}  // namespace penstock::server
