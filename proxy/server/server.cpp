#include "proxy/server/server.hpp"

#include "policy/warnings.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/server/accepting.hpp"
#include "proxy/server/admin/admin.hpp"
#include "proxy/server/admin/approval_routes.hpp"
#include "proxy/server/admin/grant_routes.hpp"
#include "proxy/server/admin/reload_route.hpp"
#include "proxy/server/admin/run_sockets.hpp"
#include "proxy/server/approval_record.hpp"
#include "proxy/server/audit_log.hpp"
#include "proxy/server/fixed_settings.hpp"
#include "proxy/server/mint_record.hpp"
#include "proxy/server/monitor.hpp"
#include "proxy/server/parent_login.hpp"
#include "proxy/server/resources.hpp"
#include "proxy/server/worker.hpp"
#include "proxy/store/fleet.hpp"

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
        first_policy(std::make_shared<const policy::Policy>(std::move(loaded))),
        worker_count(policy.server.workers.value_or(usable_cpus())),
        limiter(clock),
        leaves(std::move(authority), clock) {
    limit_connections(policy);
  }

  ~Parts() {
    for (const auto& worker : workers) worker->stop();
    fleet.reset();  // It wakes the workers' loops, and they use it.
    workers.clear();
    generations.stop();  // Their threads use members that would go before them.
  }

  credentials::Store::Report reporter() const {
    return options.report ? options.report : credentials::report_on_stderr;
  }
  void limit_connections(const policy::Policy& by);
  Status load_secrets();
  Status open_admin();
  Status open_run_socket();
  Status open_metrics();
  Status listen();
  Status check_owners(const Generation& generation) const;
  Status open_log();
  Result<upstream::Connector> connect() const {
    return upstream::Connector::create(policy.upstream, *address_check, *upstream_tls, parent ? &*parent : nullptr);
  }
  Status start_minting(credentials::Store& store);
  Status join_fleet();
  Status start_workers();
  Status issue_standing_grant();
  void on_grant(const grants::GrantPtr& grant);
  net::Task<> accept(const Listening& from);
  Readings read() const;
  Result<std::shared_ptr<Generation>> prepare(policy::Policy loaded);
  void put_in_force(const std::shared_ptr<Generation>& generation);

  const Clock& clock;
  Options options;
  const std::shared_ptr<const policy::Policy> first_policy;
  const policy::Policy& policy = *first_policy;  // Only for the settings that no reload changes.
  const std::size_t worker_count;
  std::vector<std::string> warnings;
  redaction::KnownSecrets secrets;
  Generations generations;
  Webhook webhook{secrets, reporter()};
  limits::Limiter limiter;
  grants::Table grants{clock, secrets, [this](const grants::GrantPtr& grant) { on_grant(grant); }};
  grants::GrantPtr standing_grant;
  approvals::Queue approvals{clock, as_records([this](const audit::Record& record) {
                               log->write(record);
                               webhook.note(record);
                             })};
  certs::LeafCache leaves;
  Census census{0, 0};
  std::optional<net::ClientTls> client_tls;
  std::optional<net::UpstreamTls> upstream_tls;
  std::optional<upstream::Parent> parent;
  std::vector<Listening> listening;
  std::optional<RunSockets> run_sockets;
  std::unique_ptr<Admin> admin;
  Descriptor metrics_socket;
  std::optional<Service> metrics;
  std::atomic<std::uint64_t> reloads_applied = 0, reloads_refused = 0;
  std::atomic<bool> last_reload_applied = true, draining = false;
  std::atomic<std::size_t> accepting = 0;
  std::optional<ingress::dns::NameTable> names;
  std::optional<upstream::AddressCheck> address_check;
  std::unique_ptr<audit::Log> log;
  std::unique_ptr<store::Fleet> fleet;  // Null without `server.store`.
  std::vector<std::unique_ptr<Worker>> workers;
  std::size_t next_worker = 0;  // Only the first worker, which accepts, uses it.
};

void Server::Parts::limit_connections(const policy::Policy& by) {
  const std::size_t fitting = connections_that_fit(worker_count);
  std::size_t per_client = by.server.max_connections_per_client;
  // Under a low descriptor limit, one client could otherwise take every connection.
  if (!by.server.max_connections) per_client = std::min(per_client, fitting - fitting / 8);
  census.set_limits(by.server.max_connections.value_or(fitting), per_client);
}

Status Server::Parts::load_secrets() {
  const Result<std::shared_ptr<Generation>> loaded = Generation::load(first_policy, secrets, clock, reporter());
  if (!loaded) return loaded.error();
  warnings = (*loaded)->warnings;
  generations.install(*loaded);
  webhook.aim((*loaded)->webhook);
  if (policy.upstream.proxy) {
    if (Status kept = keep(parent, load_parent(*policy.upstream.proxy, secrets)); !kept) return kept;
  }
  return {};
}

Status Server::Parts::open_run_socket() {
  if (Status found = keep(run_sockets, RunSockets::open(RunSockets::IfMissing::create)); !found) return found;
  auto opened = run_sockets->add(approval_routes(approvals, secrets), secrets);
  if (!opened) return opened.error();
  admin = std::move(*opened);
  return {};
}

Status Server::Parts::open_admin() {
  if (options.serves_approvals) return open_run_socket();
  for (const policy::Warning& warning : policy::find_unanswerable_approvals(policy)) {
    warnings.push_back(warning.location.to_string() + ": " + warning.message);
  }
  if (!policy.server.admin || options.sole_tool) return {};
  std::vector<Route> routes = grant_routes({grants, generations, listening, secrets});
  std::ranges::move(approval_routes(approvals, secrets), std::back_inserter(routes));
  if (options.request_reload) routes.push_back(reload_route(options.request_reload, secrets));
  auto opened = Admin::open(*policy.server.admin, std::move(routes), secrets);
  if (!opened) return opened.error();
  admin = std::move(*opened);
  return {};
}

Status Server::Parts::open_metrics() {
  if (!policy.server.metrics || options.sole_tool) return {};
  Result<Descriptor> socket = net::listen_on(*policy.server.metrics);
  if (!socket) return Error{Reason::bad_configuration, "server.metrics: " + socket.error().message};
  metrics_socket = std::move(*socket);
  const auto health = [this] { return Health{log->available(), draining}; };
  metrics.emplace(monitor_routes([this] { return read(); }, health), std::nullopt, secrets);
  return {};
}

Readings Server::Parts::read() const {
  Readings readings{.connections = census.total(),
                    .grants = grants.list().size(),
                    .reloads_applied = reloads_applied,
                    .reloads_refused = reloads_refused,
                    .last_reload_applied = last_reload_applied,
                    .webhook = webhook.counts()};
  for (const auto& worker : workers) readings.tallies.push_back(&worker->tally());
  return readings;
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
    own.push_back(admin ? admin->endpoint().value_or(*named->address) : *named->address);
  }
  if (policy.server.metrics)
    own.push_back(metrics ? net::local_endpoint(metrics_socket.get()) : *policy.server.metrics);
  for (const Listening& each : listening) {
    if (!each.lent) own.push_back(each.endpoint);
  }
  std::optional<Cidr> synthetic;
  if (policy.server.has_dns_listener()) names.emplace(synthetic.emplace(policy.server.dns_range), clock);
  address_check.emplace(std::move(own), parent ? &parent->settings : nullptr, synthetic);
  return check_owners(*generations.current());
}

Status Server::Parts::check_owners(const Generation& generation) const {
  for (const Listening& each : listening) {
    if (each.lent || !generation.identifier->needs_uid(each.in(*generation.policy))) continue;
    if (Status known = ingress::check_owners_are_known(each.sockets.tcp.get()); !known) return known;
  }
  return {};
}

Status Server::Parts::open_log() {
  const bool reopens = !options.sole_tool;  // A file that is made later could not be hidden from a running task.
  Result<std::unique_ptr<audit::Log>> opened =
      open_audit_log(policy.audit, reopens, secrets, clock, options.report, warnings);
  if (!opened) return opened.error();
  log = std::move(*opened);
  log->write({.event = audit::Event::start});
  return {};
}

Status Server::Parts::start_minting(credentials::Store& store) {
  return store.start([this] { return connect(); },
                     [this](const credentials::MintEvent& event) { log->write(record_of(event)); });
}

Status Server::Parts::join_fleet() {
  if (!policy.server.store) return {};
  std::optional<Secret> password;
  if (const auto& reference = policy.server.store->password) {
    if (const Status kept = keep(password, credentials::read_and_make_known(*reference, secrets)); !kept) {
      return Error{Reason::bad_configuration, "server.store.password: " + kept.error().message};
    }
  }
  auto joined = store::Fleet::join(
      *policy.server.store, std::move(password), clock, secrets, grants, [this] { return connect(); }, reporter());
  if (!joined) return joined.error();
  fleet = std::move(*joined);
  limiter.share(fleet->ledger);
  if (!options.sole_tool) grants.copy_from(fleet->grants);
  return {};
}

Status Server::Parts::start_workers() {
  const Shared shared{clock,
                      generations.snapshot(),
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
                      reporter(),
                      webhook,
                      admin ? &approvals : nullptr,
                      census};
  while (workers.size() < worker_count) {
    Result<std::unique_ptr<Worker>> worker = Worker::start(shared);
    if (!worker) return worker.error();
    workers.push_back(std::move(*worker));
  }
  if (grants.registry() != nullptr) fleet->grants.start();
  if (admin) workers.back()->spawn([this] { return admin->serve(); });
  if (admin || fleet) workers.back()->spawn([this] { return expire_regularly(grants); });
  if (metrics) workers.back()->spawn([this] { return metrics->serve(metrics_socket.get()); });
  workers.back()->spawn([this] { return webhook.run(workers.back()->services().pool.connector()); });
  accepting = listening.size();
  for (const Listening& each : listening) {
    workers.front()->spawn([this, &each] { return accept(each); });
    if (each.sockets.udp) workers.back()->serve_names(each);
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
  generations.end_grant(grant->id);
}

net::Task<> Server::Parts::accept(const Listening& from) {
  const net::Task<> taking = accept_each(from.sockets.tcp.get(), [this, &from](net::Accepted accepted) {
    const IpAddress client = accepted.peer.address;
    const policy::Listener& listener = from.in(workers.front()->services().snapshot->policy);
    if (auto seat = census.enter(client, policy::check_served(listener, client))) {
      workers[next_worker++ % workers.size()]->adopt({std::move(accepted), from, std::move(seat)});
    }
  });
  co_await http::draining();
  ::shutdown(from.sockets.tcp.get(), SHUT_RD);  // Newcomers are refused, not left in the backlog.
  --accepting;
}

Result<std::shared_ptr<Generation>> Server::Parts::prepare(policy::Policy loaded) {
  if (Status same = check_fixed_settings(policy, loaded); !same) return same.error();
  const auto next = std::make_shared<const policy::Policy>(std::move(loaded));
  {
    // A trial, so that a policy that is refused leaves the scanner as it was.
    redaction::KnownSecrets scratch;
    const auto trial = Generation::load(next, scratch, clock, reporter());
    if (!trial) return Error{Reason::bad_configuration, scratch.matcher()->masked_for_log(trial.error().message)};
    if (Status known = check_owners(**trial); !known) return known.error();
  }
  auto generation = Generation::load(next, secrets, clock, reporter(), generations.current().get());
  if (!generation) return generation;
  if (Status started = start_minting(*(*generation)->store); !started) return started.error();
  return generation;
}

void Server::Parts::put_in_force(const std::shared_ptr<Generation>& generation) {
  const policy::Policy& next = *generation->policy;
  generations.install(generation);
  webhook.aim(generation->webhook);
  limit_connections(next);
  for (const auto& worker : workers) worker->apply(generations.snapshot());
  if (grants.registry() != nullptr) return;  // Other replicas may still have the tool.
  for (const grants::GrantPtr& grant : grants.list()) {
    if (next.find_tool(grant->tool) == nullptr) grants.revoke(grant->id);
  }
}

Result<std::unique_ptr<Server>> Server::start(policy::Policy policy, certs::CertificateAuthority authority,
                                              const Clock& clock, Options options) {
  auto parts = std::make_unique<Parts>(std::move(policy), std::move(authority), clock, std::move(options));
  Status ready = forbid_core_dumps();
  if (ready) ready = parts->load_secrets();
  if (ready) ready = keep(parts->client_tls, net::ClientTls::create());
  if (ready) ready = keep(parts->upstream_tls, net::UpstreamTls::create(parts->policy.upstream.ca_file));
  if (ready) ready = parts->open_admin();
  if (ready) ready = parts->open_metrics();
  if (ready) ready = parts->listen();
  if (ready && parts->options.confine) ready = parts->options.confine();
  if (ready) ready = parts->open_log();
  if (ready) ready = parts->start_minting(*parts->generations.current()->store);
  if (ready) ready = parts->issue_standing_grant();
  if (ready) ready = parts->join_fleet();
  if (ready) ready = parts->start_workers();
  if (!ready) return ready.error();
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  for (const auto& worker : parts_->workers) worker->stop();
  if (parts_->fleet) parts_->fleet->link.stop();
  parts_->grants.expire();
  for (const grants::GrantPtr& grant : parts_->grants.list()) {
    if (parts_->grants.registry() == nullptr) {
      parts_->grants.revoke(grant->id);
    } else {
      parts_->generations.end_grant(grant->id);  // It lives on elsewhere, but what was minted here does not.
    }
  }
  parts_->generations.stop();
  parts_->log->write({.event = audit::Event::stop});
}

Status Server::reload(Result<policy::Policy> loaded) {
  const auto generation = loaded ? parts_->prepare(std::move(*loaded)) : loaded.error();
  const auto masked = [&](const std::string& text) { return matcher()->masked_for_log(text); };
  const auto report = parts_->reporter();
  parts_->last_reload_applied = generation.has_value();
  if (!generation) {
    Error error{Reason::bad_configuration, masked(generation.error().message)};
    ++parts_->reloads_refused;
    parts_->log->write(
        {.event = audit::Event::reload, .action = "refuse", .reason = error.reason, .message = error.message});
    report("reload refused, and the old policy stays: " + error.message);
    return error;
  }
  // First, so that it comes before the records of what the new policy cuts.
  parts_->log->write({.event = audit::Event::reload, .action = "apply"});
  parts_->put_in_force(*generation);
  ++parts_->reloads_applied;
  for (const policy::Warning& warning : policy::find_warnings(*(*generation)->policy)) {
    report(masked("warning: " + warning.location.to_string() + ": " + warning.message));
  }
  for (const std::string& warning : (*generation)->warnings) report(masked("warning: " + warning));
  report("reloaded " + (*generation)->policy->file);
  return {};
}

void Server::tidy() { parts_->generations.reap(); }

void Server::drain() {
  parts_->draining = true;
  for (const auto& worker : parts_->workers) worker->drain();
}

bool Server::is_drained() const { return parts_->accepting == 0 && parts_->census.total() == 0; }

std::optional<Endpoint> Server::metrics_address() const {
  return parts_->metrics ? std::optional(net::local_endpoint(parts_->metrics_socket.get())) : std::nullopt;
}

std::vector<Server::Bound> Server::listeners() const {
  std::vector<Bound> bound;
  bound.reserve(parts_->listening.size());
  for (const Listening& each : parts_->listening) bound.push_back({each.endpoint, each.in(parts_->policy).mode});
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
