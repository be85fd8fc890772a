#include <algorithm>
#include <ctime>

#include <fcntl.h>
#include <fmt/core.h>

#include "policy/loader/extra_rules.hpp"
#include "policy/loader/load.hpp"
#include "policy/types/file.hpp"
#include "policy/types/text.hpp"
#include "proxy/audit/id.hpp"
#include "proxy/audit/rotation.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/learning.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/cli/sandbox_variables.hpp"
#include "proxy/sandbox/forward.hpp"
#include "proxy/sandbox/run_policy.hpp"
#include "proxy/sandbox/sandbox.hpp"
#include "proxy/sandbox/summary.hpp"
#include "proxy/sandbox/trust.hpp"
#include "proxy/server/server.hpp"

namespace penstock::cli {
namespace {

using sandbox::Layout;

/// One run, from its options to the command's wait status.
class Run {
 public:
  explicit Run(const Options& options) : options_(options), wanted_(options.run) {}

  /// Nothing of the sandbox or the proxy is left when this returns.
  Result<int> perform();
  Status write_what_was_learnt() { return learning_ ? learning_->finish(grant_) : Status(); }
  std::string summary() const { return summary_.text(audit_path_, machine_); }

 private:
  Result<policy::Tool> choose_tool(const policy::Policy& policy) const;
  Status create_log(const policy::Policy& policy);
  Result<sandbox::Plan> plan(const policy::Policy& policy, std::string_view ca_pem);
  server::Options server_options(sandbox::Listeners& listeners, const policy::Tool& tool);
  std::vector<std::string> environment(const std::vector<policy::SecretRef>& named, const Variables& added,
                                       const redaction::Matcher& secrets) const;

  const Options& options_;
  const RunOptions& wanted_;
  const policy::Machine machine_ = policy::this_machine();
  std::string audit_path_;
  std::string bundle_path_;
  std::string grant_;
  std::optional<audit::Destination> log_lock_;  // Keeps other runs from rotating the log.
  sandbox::Summary summary_;
  std::optional<Learning> learning_;
};

Result<policy::Tool> Run::choose_tool(const policy::Policy& policy) const {
  const auto chosen = policy.choose_tool(options_.tool);
  if (!chosen) return chosen.error();
  policy::Tool tool = **chosen;
  if (wanted_.learn) {
    tool.enforce = false;
    policy::prepare(tool);
  }
  if (wanted_.allow.empty() && wanted_.presets.empty()) return tool;
  if (policy.file == policy::built_in_file) tool.allow.clear();
  const Status added = policy::add_rules(tool, wanted_.allow, wanted_.presets, policy, machine_);
  if (!added) return added.error();
  return tool;
}

// It must exist before it can be hidden.
Status Run::create_log(const policy::Policy& policy) {
  if (const auto& named = wanted_.audit ? wanted_.audit : policy.audit.path) {
    audit_path_ = *named;
  } else {
    const auto directory = state_directory();
    if (!directory) return directory.error();
    if (Status made = make_private_directory(*directory); !made) return made;
    const std::time_t now = std::time(nullptr);
    std::tm utc{};
    std::string date(sizeof "20060102T150405Z", '\0');
    date.resize(std::strftime(date.data(), date.size(), "%Y%m%dT%H%M%SZ", ::gmtime_r(&now, &utc)));
    audit_path_ = fmt::format("{}/run-{}-{}.jsonl", *directory, date, audit::Id::generate().text().substr(0, 8));
  }
  std::optional<audit::Rotation> rotation;
  if (policy.audit.max_size) rotation = {*policy.audit.max_size, policy.audit.keep};
  auto opened = audit::open_shared(audit_path_, rotation);
  if (!opened) return opened.error();
  log_lock_ = std::move(*opened);
  return {};
}

Result<sandbox::Plan> Run::plan(const policy::Policy& policy, std::string_view ca_pem) {
  sandbox::Plan plan{.command = wanted_.command, .forwarded_ports = {wanted_.forward.begin(), wanted_.forward.end()}};
  if (const auto& admin = policy.server.admin;
      admin && admin->address && std::ranges::count(wanted_.forward, admin->address->port) != 0) {
    return Error{Reason::bad_configuration, "--forward names the admin API's port, which no sandbox may reach"};
  }
  Layout& layout = plan.layout;
  if (Status done = sandbox::protect(layout, policy, machine_); !done) return done.error();
  if (Status done = sandbox::hide_log(layout, audit_path_); !done) return done.error();
  if (learning_) {
    if (Status done = layout.freeze(learning_->path()); !done) return done.error();
  }
  for (const auto& [paths, change] :
       {std::pair(&wanted_.hide, &Layout::hide), std::pair(&wanted_.read_only, &Layout::make_read_only),
        std::pair(&wanted_.writable, &Layout::make_writable)}) {
    for (const std::string& path : *paths) {
      if (path.empty()) return Error{Reason::bad_configuration, "a path to hide or protect is empty"};
      if (Status done = (layout.*change)(path); !done) return done.error();
    }
  }
  layout.hide_host_sockets();
  // A search domain would be given an address like any other name.
  layout.replace({"/etc/resolv.conf"}, "nameserver 127.0.0.1\nsearch .\n");
  Result<std::string> bundle = sandbox::trust_ca(layout, ca_pem, machine_);
  if (!bundle) return bundle.error();
  bundle_path_ = std::move(*bundle);
  return plan;
}

server::Options Run::server_options(sandbox::Listeners& listeners, const policy::Tool& tool) {
  server::Options options{.on_refusal = [this](const pipeline::Refused& refused) { summary_.add(refused); },
                          .report = [this](const std::string& message) { summary_.add(message); },
                          .sole_tool = tool.name,
                          .serves_approvals = sandbox::asks_for_approval(tool)};
  options.sockets.push_back({std::move(listeners.transparent)});
  options.sockets.push_back({std::move(listeners.dns_tcp), std::move(listeners.dns_udp)});
  return options;
}

std::vector<std::string> Run::environment(const std::vector<policy::SecretRef>& named, const Variables& added,
                                          const redaction::Matcher& secrets) const {
  auto variables = machine_.environment;
  std::erase_if(variables, [&](const auto& variable) {
    redaction::Findings findings;
    return is_proxy_variable(variable.first) || secrets.find(variable.second, findings) ||
           std::ranges::count(named, policy::SecretRef{policy::SecretRef::Kind::env, variable.first}) != 0;
  });
  for (const auto& [name, value] : added) variables[name] = value;
  for (const std::string& name : wanted_.env) {
    if (machine_.environment.contains(name)) variables[name] = machine_.variable(name);
  }
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

Result<int> Run::perform() {
  if (Status usable = sandbox::check_standard_streams(); !usable) return usable.error();
  auto policy = policy::load_chosen(options_.policy, machine_);
  if (!policy) return policy.error();
  auto tool = choose_tool(*policy);
  if (!tool) return tool.error();
  if (Status created = create_log(*policy); !created) return created.error();
  if (wanted_.learn) {
    if (Status begun = learning_.emplace(*wanted_.learn).start(audit_path_); !begun) return begun.error();
  } else if (!tool->enforce) {
    warn(fmt::format("egress is open, since tool '{}' has `enforce: false`", tool->name));
  }
  auto authority = certs::CertificateAuthority::create_in_memory(system_clock());
  if (!authority) return authority.error();
  const auto planned = plan(*policy, authority->pem());
  if (!planned) return planned.error();

  std::unique_ptr<server::Server> proxy;  // Outlives the sandbox, so that the log has all that the sandbox did.
  const auto box = sandbox::Sandbox::create(*planned);
  if (!box) return box.error();

  const std::vector<policy::SecretRef> named = sandbox::secrets_named(*policy);
  const Variables added = sandbox_variables(*tool, {}, bundle_path_);
  sandbox::narrow(*policy, std::move(*tool));
  policy->audit.path = audit_path_;
  policy->audit.max_size.reset();  // The command could read and write a file that is made from now on.
  sandbox::Listeners listeners = (*box)->take_listeners();
  server::Options serving = server_options(listeners, policy->tools.front());
  const bool may_ask = serving.serves_approvals;
  auto started = server::Server::start(std::move(*policy), std::move(*authority), system_clock(), std::move(serving));
  if (!started) return started.error();
  proxy = std::move(*started);
  grant_ = proxy->standing_grant();
  for (const std::string& warning : proxy->warnings()) warn(warning);
  // Said once and now, since the command may take over the screen.
  if (may_ask) std::fputs("penstock: some requests will wait for `penstock approvals`, in another terminal\n", stderr);
  for (Descriptor& listener : listeners.forwarded) sandbox::forward_to_host(std::move(listener));
  return (*box)->run(environment(named, added, *proxy->matcher()));
}

}  // namespace

Exit run(const Options& options) {
  Run run(options);
  const Result<int> status = run.perform();
  std::fputs(run.summary().c_str(), stderr);
  const Status done = status ? run.write_what_was_learnt() : Status(status.error());
  if (done) return static_cast<Exit>(sandbox::end_like(*status));
  fail(done.error().message);
  return Exit::cannot_run;
}

}  // namespace penstock::cli
