#include "policy/base/encoding.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/admin/approval_routes.hpp"
#include "proxy/admin/fleet/fleet_routes.hpp"
#include "proxy/admin/grant_routes.hpp"
#include "proxy/admin/steering/watch_routes.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/credentials/mint_event.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/dns/policy_names.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/handover/inheritance.hpp"
#include "proxy/server/parts.hpp"
#include "proxy/server/settings/audit_log.hpp"
#include "proxy/server/settings/stable_name.hpp"
#include "proxy/upstream/parent.hpp"

namespace penstock::server {
namespace {

/// Borrows what the event borrows.
audit::Record record_of(const credentials::MintEvent& event) {
  audit::Record record;
  record.event = audit::Event::mint;
  record.action = event.kind == credentials::MintEvent::Kind::mint ? "create" : "revoke";
  record.tool = event.caller.tool;
  record.grant = event.caller.grant;
  record.labels = event.caller.labels;
  record.credential = event.credential;
  record.duration = event.took;
  if (event.failure) {
    record.reason = Reason::credential_unavailable;
    record.message = *event.failure;
  }
  return record;
}

/// Reads the parent's login, if it has one, and makes it a known secret. Borrows the settings.
Result<upstream::Parent> load_parent(const policy::ParentProxy& settings, redaction::KnownSecrets& known) {
  if (!settings.auth) return upstream::Parent{settings, std::nullopt};
  const std::string name = "upstream.proxy.auth";
  const auto unusable = [&](const std::string& why) { return Error{Reason::bad_configuration, name + ": " + why}; };
  const Result<Secret> login = credentials::read_secret(*settings.auth);
  if (!login) return unusable(login.error().message);
  const std::size_t colon = login->reveal().find(':');
  if (colon == std::string_view::npos)
    return unusable(credentials::describe(*settings.auth) + " must hold USER:PASSWORD");

  const Secret encoded = credentials::seal(base64_encode(login->reveal()));
  const Secret password(login->reveal().substr(colon + 1));
  for (const Secret* form : {&*login, &encoded, &password}) {
    if (form->size() == 0) continue;
    if (const Status added = known.add(name, *form); !added) return unusable(added.error().message);
  }
  return upstream::Parent{settings, encoded};
}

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

Result<std::unique_ptr<Server>> Server::start(policy::Policy policy, certs::CertificateAuthority authority,
                                              const Clock& clock, Options options) {
  tune_allocator();
  auto parts = std::make_unique<Parts>(std::move(policy), std::move(authority), clock, std::move(options));
  Status ready = forbid_core_dumps();
  if (ready) ready = parts->load_secrets();
  if (ready) ready = keep(parts->client_tls, net::ClientTls::create());
  if (ready) ready = keep(parts->upstream_tls, net::UpstreamTls::create(parts->policy.upstream.ca_file));
  if (ready) ready = parts->open_admin();
  if (ready) ready = parts->open_metrics();
  if (ready) ready = parts->listen();
  if (ready && parts->options.confine) ready = parts->options.confine();
  if (ready) ready = parts->start_exporter();
  if (ready) ready = parts->open_log();
  if (ready) ready = parts->start_minting(*parts->generations.current()->store);
  if (ready) ready = parts->issue_standing_grant();
  if (ready) ready = parts->join_fleet();
  if (ready) parts->keep_counts();
  if (ready) ready = parts->start_workers();
  if (ready) ready = parts->start_control();
  if (!ready && parts->log) parts->log->write({.event = audit::Event::stop});
  if (!ready) return ready.error();
  parts->note_includes(parts->policy);
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Status Server::Parts::load_secrets() {
  const Result<std::shared_ptr<Generation>> loaded = Generation::load(first_policy, secrets, clock, reporter());
  if (!loaded) return loaded.error();
  warnings = (*loaded)->warnings;
  generations.install(*loaded);
  live_rules.rebase(generations.snapshot());
  load_presets_for_questions(policy);
  webhook.aim((*loaded)->webhook);
  if (policy.upstream.proxy) {
    if (Status kept = keep(parent, load_parent(*policy.upstream.proxy, secrets)); !kept) return kept;
  }
  return {};
}

std::vector<Route> Server::Parts::admin_routes() {
  std::vector<Route> routes = grant_routes({grants, [this] { return generations.current()->policy; },
                                            [this](std::size_t index) { return listening[index].endpoint; }, secrets});
  if (options.sole_tool) std::erase_if(routes, [](const Route& route) { return route.method == "POST"; });
  const Steering steering{*options.supervisor, live_rules, chooser, secrets};
  std::ranges::move(approval_routes(approvals, steering, policy.server.store ? replica : ""),
                    std::back_inserter(routes));
  std::ranges::move(rule_routes(steering), std::back_inserter(routes));
  routes.push_back(limits_route(live_rules, limiter, grants, secrets));
  if (options.sole_tool) return routes;
  routes.push_back(records_route(recent_lines, secrets));
  const auto state = [this] {
    return Member::State{generations.current()->policy->digest, draining || !is_in_charge, connections.total()};
  };
  member.emplace(Member::Parts{replica, std::string(program_version()), state, approvals, secrets}, routes);
  std::ranges::move(replica_routes(*member), std::back_inserter(routes));
  if (policy.server.store) share_approvals(routes, *member);
  return routes;
}

Status Server::Parts::open_admin() {
  if (options.sole_tool) return options.run.empty() ? Status() : open_run_socket();
  if (!policy.server.admin) return {};
  auto opened =
      Admin::open(*policy.server.admin, admin_routes(), secrets, inherit(handover::socket_name(*policy.server.admin)));
  if (!opened) return opened.error();
  admin = std::move(*opened);
  return {};
}

Status Server::Parts::open_run_socket() {
  if (Status found = keep(run_sockets, RunSockets::open(RunSockets::IfMissing::create)); !found) return found;
  auto opened = run_sockets->add(options.run, admin_routes(), secrets);
  if (!opened) return opened.error();
  admin = std::move(*opened);
  return {};
}

Status Server::Parts::open_metrics() {
  if (!policy.server.metrics || options.sole_tool) return {};
  Result<Descriptor> socket = inherit(handover::socket_name(*policy.server.metrics, "metrics"));
  if (!*socket) socket = net::listen_on(*policy.server.metrics);
  if (!socket) return Error{Reason::bad_configuration, "server.metrics: " + socket.error().message};
  metrics_socket = std::move(*socket);
  const auto health = [this] { return Health{log->available(), draining, !ca_watch.has_expired()}; };
  metrics.emplace(monitor_routes([this] { return read(); }, health), std::nullopt, secrets);
  return {};
}

Status Server::Parts::listen() {
  Result<std::vector<Listening>> opened =
      open_listeners(policy.server.listen, std::move(options.sockets), options.inheritance);
  if (!opened) return opened.error();
  listening = std::move(*opened);
  std::vector<Endpoint> own = addresses_of_replicas(policy);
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
  if (names) names->pin(dns::names_to_pin(policy));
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

Status Server::Parts::start_exporter() {
  if (!policy.telemetry) return {};
  Result<telemetry::Collector> collector = telemetry::Collector::load(*policy.telemetry, secrets);
  if (!collector) return collector.error();
  exporter.emplace(std::move(*collector), telemetry::Resource{replica, std::string(program_version())}, secrets,
                   reporter());
  return exporter->start(clock, [this] { return connect(); });
}

Status Server::Parts::open_log() {
  audit::Keeping keeping{.recent = admin && !options.sole_tool ? &recent_lines : nullptr, .replica = replica};
  if (exporter) keeping.on_written = [this](std::string_view lines) { exporter->add(lines); };
  if (options.inheritance != nullptr) keeping.joins = options.inheritance->log_key_check;
  Result<std::unique_ptr<audit::Log>> opened = open_audit_log(policy.audit, options.sole_tool.has_value(), secrets,
                                                              clock, options.report, std::move(keeping), warnings);
  if (!opened) return opened.error();
  log = std::move(*opened);
  log->set_policy(policy.digest);
  log->write({.event = audit::Event::start});
  return {};
}

Status Server::Parts::start_minting(credentials::Store& store) {
  return store.start([this] { return connect(); },
                     [this](const credentials::MintEvent& event) { log->write(record_of(event)); });
}

Status Server::Parts::issue_standing_grant() {
  if (!options.sole_tool) return {};
  const Result<grants::Issued> issued = grants.create({.tool = *options.sole_tool});
  if (!issued) return issued.error();
  standing_grant = issued->grant;
  return {};
}

Status Server::Parts::join_fleet() {
  if (!policy.server.store) return {};
  std::optional<Secret> password;
  if (const auto& reference = policy.server.store->password) {
    if (const Status kept = keep(password, credentials::read_and_make_known(*reference, secrets)); !kept) {
      return Error{Reason::bad_configuration, "server.store.password: " + kept.error().message};
    }
  }
  auto joined = redis::Fleet::join(
      *policy.server.store, std::move(password), clock, secrets, grants, [this] { return connect(); }, reporter());
  if (!joined) return joined.error();
  fleet = std::move(*joined);
  limiter.share(fleet->ledger);
  if (!options.sole_tool) grants.copy_from(fleet->grants);
  return member ? fleet->roster.start(member->instance(), clock, [this] { return connect(); }) : Status();
}

void Server::Parts::keep_counts() {
  const Result<std::string> state = state_directory();
  if (fleet || !options.keeps_counts || !state) return;
  limiter.share(kept_counts.emplace(limits::FileLedger::Place{*state + "/counts", stable_name_of(policy.file)}, clock,
                                    limits::Limiter::max_clients, reporter()));
}

Status Server::Parts::start_workers() {
  const Shared shared{clock,
                      live_rules.in_force(),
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
                      [this](const audit::Record& record) {
                        if (record.decision == audit::Decision::deny) count_refusal(record);
                        if (options.on_record) options.on_record(record);
                      },
                      reporter(),
                      webhook,
                      admin ? &approvals : nullptr,
                      chooser,
                      connections,
                      memory,
                      stand_ins,
                      options.attribute};
  while (workers.size() < worker_count) {
    Result<std::unique_ptr<Worker>> worker = Worker::start(shared);
    if (!worker) return worker.error();
    workers.push_back(std::move(*worker));
  }
  if (grants.registry() != nullptr) fleet->grants.start();
  workers.front()->spawn([this] { return keep_house(); });
  if (is_in_charge) start_accepting();
  return {};
}

void Server::Parts::start_accepting() {
  accepting = listening.size();
  for (const Listening& each : listening) {
    workers.front()->spawn([this, &each] { return accept(each); });
    if (each.sockets.udp) workers.back()->serve_names(each, dns_gate);
  }
}

Status Server::Parts::start_control() {
  if (options.sole_tool && !admin && !fleet && !policy.server.webhook) return {};
  auto started = net::LoopThread<upstream::Connector>::start(clock, [this] { return connect(); });
  if (!started) return started.error();
  control = std::move(*started);
  if (member && fleet) control->spawn([this] { return member->run(fleet->roster); });
  if (admin) control->spawn([this] { return admin->serve(admin_gate); });
  if (!options.sole_tool && (admin || fleet)) control->spawn([this] { return expire_regularly(grants); });
  if (metrics) control->spawn([this] { return metrics->serve(metrics_socket.get(), &metrics_gate); });
  control->spawn([this] { return webhook.run(control->local()); });
  return {};
}

}  // namespace penstock::server
