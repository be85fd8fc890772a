#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "policy/protocols/model/stand_ins.hpp"
#include "proxy/admin/admin.hpp"
#include "proxy/admin/fleet/member.hpp"
#include "proxy/admin/metrics_routes.hpp"
#include "proxy/admin/run_sockets.hpp"
#include "proxy/admin/service/gate.hpp"
#include "proxy/admin/steering/rule_routes.hpp"
#include "proxy/admin/webhook.hpp"
#include "proxy/audit/write/recent_lines.hpp"
#include "proxy/limits/file_ledger.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/redis/fleet.hpp"
#include "proxy/server/approval_record.hpp"
#include "proxy/server/connection_limiter.hpp"
#include "proxy/server/listening.hpp"
#include "proxy/server/memory.hpp"
#include "proxy/server/resources.hpp"
#include "proxy/server/server.hpp"
#include "proxy/server/settings/ca_watch.hpp"
#include "proxy/server/settings/fixed_settings.hpp"
#include "proxy/server/settings/generations.hpp"
#include "proxy/server/settings/replica.hpp"
#include "proxy/server/settings/stand_in_key.hpp"
#include "proxy/server/worker.hpp"
#include "proxy/telemetry/exporter.hpp"

namespace penstock::server {

/// All that a Server owns, in the order that it can be made. Only the files that define Server include this.
struct Server::Parts {
  Parts(policy::Policy loaded, certs::CertificateAuthority authority, const Clock& time, Options given)
      : clock(time),
        options(std::move(given)),
        first_policy(std::make_shared<const policy::Policy>(std::move(loaded))),
        worker_count(policy.server.workers.value_or(usable_cpus())),
        limiter(clock),
        leaves(std::move(authority), clock) {
    set_bounds(policy);
  }

  ~Parts() {
    halt_threads();
    fleet.reset();
    workers.clear();
    generations.stop();  // Their threads use members that would go before them.
  }

  /// They post to each other, so all are stopped before any is destroyed.
  void halt_threads() {
    if (control) control->halt();
    for (const auto& worker : workers) worker->stop();
  }
  credentials::Store::Report reporter() const {
    return options.report ? options.report : credentials::report_on_stderr;
  }
  Result<upstream::Connector> connect() const {
    return upstream::Connector::create(policy.upstream, *address_check, *upstream_tls, parent ? &*parent : nullptr);
  }

  // startup.cpp
  Status load_secrets();
  Status open_admin();
  std::vector<Route> admin_routes();
  Status open_run_socket();
  Status open_metrics();
  Status listen();
  Status check_owners(const Generation& generation) const;
  Status start_exporter();
  Status open_log();
  Status start_minting(credentials::Store& store);
  Status issue_standing_grant();
  Status join_fleet();
  void keep_counts();
  Status start_workers();
  void start_accepting();
  Status start_control();

  // handover/server_side.cpp
  /// Unset unless the last process has passed on a socket of this name.
  Descriptor inherit(const std::string& name) const;
  void write_rule_record(const audit::Record& record) const;
  void on_rule(const LiveRule& rule, bool is_added) const;

  // reload.cpp
  struct Prepared;
  /// A digest of `upstream.ca_file`.
  static std::string roots_of(const policy::Policy& policy);
  Result<Prepared> prepare(policy::Policy loaded);
  void put_in_force(const Prepared& prepared);
  void apply(const pipeline::SnapshotPtr& snapshot, bool has_other_roots);
  /// Tells of the included files that are not in force as they stand.
  void note_includes(const policy::Policy& in_force) const;
  void revoke_grants_without_a_tool();
  void load_presets_for_questions(const policy::Policy& next) const;

  // server.cpp
  void set_bounds(const policy::Policy& by);
  void relieve_memory();
  net::Task<> keep_house();
  Readings read() const;
  void on_grant(const grants::GrantPtr& grant, grants::Change change);
  void count_refusal(const audit::Record& record);
  net::Task<> accept(const Listening& from);

  const Clock& clock;
  Options options;
  const std::shared_ptr<const policy::Policy> first_policy;
  const policy::Policy& policy = *first_policy;  // Only for the settings that no reload changes.
  const std::size_t worker_count;
  const std::string replica = options.sole_tool ? "" : replica_name(policy.server);
  std::vector<std::string> warnings;
  redaction::KnownSecrets secrets;
  Generations generations;
  Webhook webhook{secrets, reporter()};
  std::optional<limits::FileLedger> kept_counts;
  limits::Limiter limiter;
  grants::Table grants{clock, secrets,
                       [this](const grants::GrantPtr& grant, grants::Change change) { on_grant(grant, change); }};
  grants::GrantPtr standing_grant;
  approvals::Queue approvals{clock, as_records([this](const audit::Record& record) {
                               log->write(record);
                               webhook.note(record);
                             })};
  const policy::Machine machine = policy::this_machine();
  const policy::RuleChooser chooser{
      machine, options.sole_tool ? policy::RuleChooser::Presets::without_accounts : policy::RuleChooser::Presets::all};
  LiveRules live_rules{{.clock = clock,
                        .machine = machine,
                        .grants = grants,
                        .secrets = secrets,
                        .supervisor = options.supervisor,
                        .run_tool = options.sole_tool,
                        .write = [this](const audit::Record& record) { write_rule_record(record); },
                        .apply = [this](const pipeline::SnapshotPtr& snapshot) { apply(snapshot, false); },
                        .on_change = [this](const LiveRule& rule, bool is_added) { on_rule(rule, is_added); }}};
  certs::LeafCache leaves;
  protocols::StandInDirectory stand_ins{stand_in_key};
  CaWatch ca_watch{leaves, clock, reporter()};
  const FixedSettings fixed_settings{policy};
  ConnectionLimiter connections{0, 0};
  net::MemoryBudget memory{0, [this] { relieve_memory(); }};
  std::optional<net::ClientTls> client_tls;
  std::optional<net::UpstreamTls> upstream_tls;
  std::string roots = roots_of(policy);
  std::optional<upstream::Parent> parent;
  std::vector<Listening> listening;
  std::optional<RunSockets> run_sockets;
  std::optional<Member> member;  // Unset under `run`, or without an admin API.
  std::unique_ptr<Admin> admin;
  Descriptor metrics_socket;
  std::optional<Service> metrics;
  std::atomic<std::uint64_t> reloads_applied = 0, reloads_refused = 0;
  std::atomic<bool> last_reload_applied = true, draining = false;
  std::atomic<std::size_t> accepting = 0;
  /// False while the sockets and the grants are those of an older or a newer process.
  std::atomic<bool> is_in_charge = options.inheritance == nullptr;
  Gate admin_gate{is_in_charge}, metrics_gate{is_in_charge}, dns_gate{is_in_charge};
  std::optional<dns::NameTable> names;
  std::optional<upstream::AddressCheck> address_check;
  audit::RecentLines recent_lines;
  std::optional<telemetry::Exporter> exporter;  // It outlives the log, to send its last records.
  std::unique_ptr<audit::Log> log;
  std::unique_ptr<redis::Fleet> fleet;  // Null without `server.store`.
  /// Runs the admin API, metrics, the expiry of grants and the webhook, so that no client delays them, nor they a
  /// client.
  std::unique_ptr<net::LoopThread<upstream::Connector>> control;
  std::vector<std::unique_ptr<Worker>> workers;
  std::size_t next_worker = 0;  // Only the first worker, which accepts, uses it.
};

}  // namespace penstock::server
