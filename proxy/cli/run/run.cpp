#include <algorithm>
#include <future>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include "proxy/audit/write/rotation.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/git_remotes.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/cli/run/learning.hpp"
#include "proxy/cli/run/own_credentials.hpp"
#include "proxy/cli/run/run_supervisor.hpp"
#include "proxy/cli/sandbox_variables.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/console_port.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/file_plan.hpp"
#include "proxy/sandbox/forward.hpp"
#include "proxy/sandbox/last_bytes.hpp"
#include "proxy/sandbox/programs/attribution.hpp"
#include "proxy/sandbox/requirements/namespaces.hpp"
#include "proxy/sandbox/run_policy.hpp"
#include "proxy/sandbox/runs/retention.hpp"
#include "proxy/sandbox/runs/run_record.hpp"
#include "proxy/sandbox/sandbox.hpp"
#include "proxy/sandbox/summary.hpp"

namespace penstock::cli {
namespace {

using sandbox::Sandbox;

struct Trust {
  certs::CertificateAuthority authority;
  sandbox::TrustStores stores;
};

Result<Trust> make_trust() {
  auto authority = certs::CertificateAuthority::create_in_memory(system_clock());
  if (!authority) return authority.error();
  auto stores = sandbox::TrustStores::make(authority->pem());
  if (!stores) return stores.error();
  return Trust{std::move(*authority), std::move(*stores)};
}

/// One run, from its options to the command's wait status.
class Run {
 public:
  explicit Run(const Options& options) : options_(options), wanted_(options.run) {}

  /// Nothing of the sandbox or the proxy is left when this returns.
  Result<int> perform();
  /// Tells the user what happened, and writes what was learnt.
  Status conclude(const Result<int>& status);

 private:
  Status check_ports(const policy::Policy& policy) const;
  Status open_records(const policy::Policy& policy, const policy::Tool& tool, bool may_ask);
  Status plan_files(const policy::Policy& policy, const policy::Tool& tool);
  void report(const std::string& message);
  server::Options server_options(sandbox::Listeners& listeners, const policy::Tool& tool);
  Status join_ports(const Sandbox& box, std::vector<Descriptor> forwarded);
  Result<int> run_command(Sandbox& box, const CommandEnvironment& environment,
                          const std::vector<policy::SecretRef>& named);

  const Options& options_;
  const RunOptions& wanted_;
  const policy::Machine machine_ = policy::this_machine();
  std::optional<sandbox::RunRecord> record_;  // Unset if there is no state directory to write to.
  std::string audit_path_;
  std::optional<audit::Destination> log_lock_;  // Keeps other runs from rotating the log.
  std::string grant_;
  OwnCredentials own_{machine_, wanted_.command.front()};
  RunRules rules_{options_, machine_, own_};
  sandbox::FilePlan files_{machine_};
  sandbox::Forwarder forwarder_;
  std::optional<sandbox::Attribution> attribution_;
  sandbox::Summary summary_;
  std::vector<std::string> closing_notices_;
  std::optional<Learning> learning_;
  std::future<Result<sandbox::Removed>> pruning_;
};

Status Run::check_ports(const policy::Policy& policy) const {
  const auto is_forwarded = [this](std::uint16_t port) { return std::ranges::count(wanted_.forward, port) != 0; };
  const auto is_exposed = [&](const std::optional<policy::Admin>& admin) {
    return admin && admin->address && is_forwarded(admin->address->port);
  };
  if (is_exposed(policy.server.admin) ||
      std::ranges::any_of(policy.server.replicas, is_exposed, &policy::Replica::admin)) {
    return Error{Reason::bad_configuration, "--forward names the admin API's port, which no sandbox may reach"};
  }
  if (std::ranges::any_of(wanted_.forward, is_console_port)) {
    return Error{Reason::bad_configuration, "--forward names a console's port, which no sandbox may reach"};
  }
  for (const std::uint16_t port : wanted_.publish) {
    if (is_forwarded(port) || port == sandbox::dns_port || port == sandbox::transparent_port) {
      return Error{Reason::bad_configuration, fmt::format("cannot publish port {}: in the sandbox it belongs to {}",
                                                          port, is_forwarded(port) ? "--forward" : "the proxy")};
    }
  }
  return {};
}

Status Run::open_records(const policy::Policy& policy, const policy::Tool& tool, bool may_ask) {
  const auto state = state_directory();
  auto record = state ? sandbox::RunRecord::create(*state, system_clock().wall_time()) : state.error();
  const auto& named = wanted_.audit ? wanted_.audit : policy.audit.path;
  if (!record && (!named || may_ask)) return record.error();
  if (record) record_ = std::move(*record);
  audit_path_ = named ? *named : record_->default_log();

  // The log must exist before it can be hidden.
  std::optional<audit::Rotation> rotation;
  if (policy.audit.max_size) rotation = {*policy.audit.max_size, policy.audit.keep};
  auto opened = audit::open_shared(audit_path_, rotation);
  if (!opened) return opened.error();
  log_lock_ = std::move(*opened);
  if (!record_) return {};
  return record_->describe({.tool = tool.name,
                            .directory = real_path("."),
                            .program = wanted_.command.front(),
                            .log = real_path(audit_path_),
                            .policy = rules_.is_built_in() ? "" : real_path(policy.file)});
}

Status Run::plan_files(const policy::Policy& policy, const policy::Tool& tool) {
  const policy::FileRules flags{wanted_.hide, wanted_.read_only, wanted_.writable};
  sandbox::FilePlan::Request request{.policy = policy,
                                     .tool = tool,
                                     .flags = flags,
                                     .logins = own_.files(),
                                     .all_files = wanted_.all_files,
                                     .program = wanted_.command.front(),
                                     .log = audit_path_};
  if (learning_) request.frozen.push_back(learning_->path());
  if (record_) request.scratch = record_->scratch();
  return files_.make(request);
}

/// Keeps it for the receipt, unless it was said at the start.
void Run::report(const std::string& message) {
  const auto says_it = [&](const std::string& notice) { return notice.starts_with(message); };
  if (std::ranges::none_of(own_.notices(), says_it)) summary_.add(message);
}

server::Options Run::server_options(sandbox::Listeners& listeners, const policy::Tool& tool) {
  server::Options options{.on_refusal = [this](const pipeline::Refused& refused) { summary_.add(refused); },
                          .on_record = [this](const audit::Record& record) { summary_.add(record); },
                          .report = [this](const std::string& message) { report(message); },
                          .sole_tool = tool.name,
                          .attribute = [this](int socket) { return attribution_->program_of(socket); },
                          .run = record_ ? record_->id() : "",
                          .on_cut = [this] { forwarder_.close(); },
                          .keeps_counts = true};
  options.sockets.push_back({std::move(listeners.transparent)});
  options.sockets.push_back({std::move(listeners.dns_tcp), std::move(listeners.dns_udp)});
  return options;
}

Status Run::join_ports(const Sandbox& box, std::vector<Descriptor> forwarded) {
  std::vector<Descriptor> published;
  for (const std::uint16_t port : std::set(wanted_.publish.begin(), wanted_.publish.end())) {
    if (Status made = sandbox::listen_on_loopback(port, published); !made) return made;
  }
  for (Descriptor& listener : forwarded) {
    if (Status added = forwarder_.add(std::move(listener), net::open_tcp); !added) return added;
  }
  for (Descriptor& listener : published) {
    Status added = forwarder_.add(std::move(listener), [&box](int family) { return box.open_socket(family); });
    if (!added) return added;
  }
  return {};
}

Result<int> Run::run_command(Sandbox& box, const CommandEnvironment& environment,
                             const std::vector<policy::SecretRef>& named) {
  // Said now, since the command may take over the screen.
  std::ranges::for_each(own_.notices(), tell);
  std::ranges::for_each(files_.notices(), tell);
  std::ranges::for_each(box.take_notices(), tell);
  if (const std::vector<std::string>& names = environment.withheld; !names.empty()) {
    const auto is_the_proxys = [&](const std::string& name) {
      return std::ranges::count(named, policy::SecretRef{policy::SecretRef::Kind::env, name}) != 0;
    };
    tell(std::ranges::all_of(names, is_the_proxys)
             ? fmt::format("withheld {}, which the policy keeps for the proxy", fmt::join(names, ", "))
             : fmt::format("withheld {}, which may be secret; to pass one, add --env {}", fmt::join(names, ", "),
                           names.size() == 1 ? names.front() : "NAME"));
  }
  // Removing a large layer takes seconds, so it is done while the command runs.
  if (record_ && sandbox::claim_pruning(*state_directory(), system_clock().wall_time()))
    pruning_ = std::async(std::launch::async, sandbox::prune, *state_directory(), sandbox::default_retention,
                          system_clock().wall_time());
  files_.note_start();
  Result<int> status = box.run(policy::as_entries(environment.variables), *attribution_);
  closing_notices_ = box.take_notices();
  std::ranges::copy(attribution_->notices(), std::back_inserter(closing_notices_));
  std::ranges::move(files_.review(), std::back_inserter(closing_notices_));
  return status;
}

Result<int> Run::perform() {
  if (Status usable = sandbox::check_standard_streams(); !usable) return usable.error();
  if (Status outside = sandbox::check_is_outside_a_run(); !outside) return outside.error();
  // This takes as long as all the planning. Its thread has ended by the time that the sandbox is made.
  std::future<Result<Trust>> making_trust = std::async(std::launch::async, make_trust);
  Result<RunRules::Chosen> chosen = rules_.load_first();
  if (!chosen) return chosen.error();
  const auto& [policy, tools] = *chosen;
  const policy::Tool& tool = tools.front();
  const bool may_ask = std::ranges::any_of(tools, policy::asks_a_person);
  attribution_.emplace(sandbox::ProgramTable(tools, machine_));
  if (Status usable = check_ports(policy); !usable) return usable.error();
  if (Status opened = open_records(policy, tool, may_ask); !opened) return opened.error();
  if (wanted_.learn) {
    if (Status begun = learning_.emplace(*wanted_.learn).start(audit_path_); !begun) return begun.error();
  }
  for (const policy::Tool& each : tools) {
    if (!each.enforce && !wanted_.learn)
      warn(fmt::format("egress is open, since tool '{}' has `enforce: false`", each.name));
  }
  if (Status planned = plan_files(policy, tool); !planned) return planned.error();
  Result<Trust> trust = making_trust.get();
  if (!trust) return trust.error();
  if (Status planned = files_.finish(trust->stores); !planned) return planned.error();
  own_.adapt_to(files_.view());
  rules_.note_view(files_.view());

  RunSupervisor supervisor(rules_);  // Outlives the sandbox, so that the log has all that the sandbox did.
  const auto made = Sandbox::create({wanted_.command,
                                     files_.view(),
                                     files_.layer(),
                                     machine_.project,
                                     {wanted_.forward.begin(), wanted_.forward.end()},
                                     attribution_->has_tools()});
  if (!made) return made.error();
  Sandbox& box = **made;

  const std::vector<policy::SecretRef> named = policy::secrets_named(policy);
  Variables added = sandbox_variables(tool, {}, files_.ca_bundle());
  for (const policy::Tool& other : std::span(tools).subspan(1)) {
    std::ranges::move(sandbox_variables(other, {}, files_.ca_bundle()), std::back_inserter(added));
  }
  added.insert(added.end(), own_.variables().begin(), own_.variables().end());  // The first of a name counts.
  sandbox::Listeners listeners = box.take_listeners();
  server::Options serving = server_options(listeners, tool);
  const Result<const server::Server*> started =
      supervisor.start(rules_.enforce_first(*chosen, audit_path_), std::move(trust->authority), std::move(serving));
  if (!started) return started.error();
  const server::Server& proxy = **started;
  grant_ = proxy.standing_grant();
  if (record_) record_->note_grant(grant_);
  CommandEnvironment environment =
      command_environment(machine_.environment, named, *proxy.matcher(), added, wanted_.env);
  rewrite_ssh_remotes(environment.variables, tools, machine_.project);
  if (Status isolated = box.await_isolation(); !isolated) return isolated.error();

  for (const std::string& warning : proxy.warnings()) warn(warning);
  if (may_ask) tell("some requests will wait for `penstock approvals` or `penstock console`, in another terminal");
  const Status joined = join_ports(box, std::move(listeners.forwarded));
  Result<int> status = joined ? run_command(box, environment, named) : joined.error();
  // What the command sent last may still be on its way. A command that was killed had not finished anyway.
  if (status && WIFEXITED(*status)) {
    box.end();  // So that Ctrl-C comes here.
    const auto look = [&] { return proxy.last_clients() + forwarder_.last_clients(); };
    const sandbox::LastBytes last = sandbox::await_last_bytes(system_clock(), look, tell);
    if (!last.notice.empty()) closing_notices_.push_back(last.notice);
    if (last.signal != 0) status = W_EXITCODE(0, last.signal);
  }
  forwarder_.close();  // It borrows the sandbox.
  return status;
}

Status Run::conclude(const Result<int>& status) {
  const std::vector<policy::Tool>& tools = rules_.outlines();
  const sandbox::Summary::Setting setting{audit_path_, tools.empty() ? "" : tools.front().name, tools.size() > 1,
                                          rules_.is_built_in()};
  std::fputs(summary_.text(setting, machine_).c_str(), stderr);
  std::ranges::for_each(closing_notices_, tell);
  Status done = !status ? Status(status.error()) : learning_ ? learning_->finish(grant_, tools) : Status();
  if (record_) record_->finish(done ? sandbox::exit_code_of(*status) : sandbox::exit_cannot_isolate);
  if (const auto pruned = pruning_.valid() ? pruning_.get() : sandbox::Removed(); !pruned) warn(pruned.error().message);
  return done;
}

}  // namespace

Exit run(const Options& options) {
  Result<int> status;
  {
    Run run(options);
    status = run.perform();
    if (const Status done = run.conclude(status); !done) status = done.error();
  }
  if (status) return static_cast<Exit>(sandbox::end_like(*status));
  fail(status.error().message);
  return Exit::cannot_run;
}

}  // namespace penstock::cli
