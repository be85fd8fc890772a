#include <algorithm>

#include "policy/base/encoding.hpp"
#include "policy/lint/warnings.hpp"
#include "proxy/dns/policy_names.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/parts.hpp"

namespace penstock::server {

struct Server::Parts::Prepared {
  std::shared_ptr<Generation> generation;
  std::optional<certs::CertificateAuthority> authority;  // Unset: it stays.
  std::optional<net::UpstreamTls> upstream_tls;          // Likewise.
};

std::string Server::Parts::roots_of(const policy::Policy& policy) {
  const std::string file = policy.upstream.ca_file.value_or("");
  const Result<std::string> text = is_read_once(file) ? file : read_file(file, std::size_t{16} << 20U);
  return text ? short_digest(*text) : "";
}

Status Server::reload(Result<policy::Policy> loaded) {
  const auto prepared = loaded ? parts_->prepare(std::move(*loaded)) : loaded.error();
  const auto masked = [&](const std::string& text) { return matcher()->masked_for_log(text); };
  const auto report = parts_->reporter();
  parts_->last_reload_applied = prepared.has_value();
  if (!prepared) {
    Error error{Reason::bad_configuration, masked(prepared.error().message)};
    ++parts_->reloads_refused;
    parts_->log->write(
        {.event = audit::Event::reload, .action = "refuse", .reason = error.reason, .message = error.message});
    if (!parts_->options.sole_tool) report("reload refused, and the old policy stays: " + error.message);
    return error;
  }
  parts_->log->set_policy(prepared->generation->policy->digest);
  // First, so that it comes before the records of what the new policy cuts.
  parts_->log->write({.event = audit::Event::reload, .action = "apply"});
  parts_->put_in_force(*prepared);
  const Generation& generation = *prepared->generation;
  ++parts_->reloads_applied;
  // A run's policy is no longer as it was written.
  for (const auto& warning :
       parts_->options.sole_tool ? std::vector<policy::Warning>() : policy::find_warnings(*generation.policy)) {
    report(masked("warning: " + warning.location.to_string() + ": " + warning.message));
  }
  for (const std::string& warning : generation.warnings) report(masked("warning: " + warning));
  parts_->note_includes(*generation.policy);
  report("reloaded " + generation.policy->file);
  return {};
}

Result<Server::Parts::Prepared> Server::Parts::prepare(policy::Policy loaded) {
  if (Status same = fixed_settings.check(loaded); !same) return same.error();
  if (Status fit = options.reopen_ca ? check_also_trusted(loaded) : Status(); !fit) return fit.error();
  Prepared prepared;
  const policy::Policy& running = *generations.current()->policy;
  const auto& ca = loaded.server.ca;
  if (options.reopen_ca && (ca != running.server.ca || !ca || !(is_read_once(ca->cert) || is_read_once(ca->key)))) {
    Result<certs::CertificateAuthority> authority = options.reopen_ca(loaded);
    // A tighter policy must not wait for a state directory that someone has cleared.
    if (!authority && (ca || running.server.ca)) return authority.error();
    if (!authority) reporter()("warning: the CA stays as it is: " + authority.error().message);
    if (authority) prepared.authority = std::move(*authority);
  }
  if (const auto& file = loaded.upstream.ca_file; file != running.upstream.ca_file || !file || !is_read_once(*file)) {
    Result<net::UpstreamTls> trusting = net::UpstreamTls::create(file);
    if (!trusting) return trusting.error();
    prepared.upstream_tls = std::move(*trusting);
  }
  const auto next = std::make_shared<const policy::Policy>(std::move(loaded));
  {
    // A trial, so that a policy that is refused leaves the scanner as it was.
    redaction::KnownSecrets scratch;
    const auto trial = Generation::load(next, scratch, clock, reporter());
    if (!trial) return Error{Reason::bad_configuration, scratch.matcher()->masked_for_log(trial.error().message)};
    if (Status known = check_owners(**trial); !known) return known.error();
  }
  auto generation = Generation::load(next, secrets, clock, reporter(), generations.current().get());
  if (!generation) return generation.error();
  if (Status started = start_minting(*(*generation)->store); !started) return started.error();
  prepared.generation = std::move(*generation);
  return prepared;
}

void Server::Parts::note_includes(const policy::Policy& in_force) const {
  if (options.on_policy) options.on_policy(in_force);
  for (const std::string& line : policy::describe_broken_includes(in_force)) {
    const std::string message = secrets.matcher()->masked_for_log(line);
    log->write(
        {.event = audit::Event::reload, .action = "refuse", .reason = Reason::bad_configuration, .message = message});
    reporter()("warning: " + message);
  }
}

void Server::Parts::load_presets_for_questions(const policy::Policy& next) const {
  if (std::ranges::any_of(next.tools, &policy::Tool::ask)) chooser.presets();
}

void Server::Parts::apply(const pipeline::SnapshotPtr& snapshot, bool has_other_roots) {
  for (const auto& worker : workers) worker->apply(snapshot, has_other_roots);
}

void Server::Parts::put_in_force(const Prepared& prepared) {
  const std::shared_ptr<Generation>& generation = prepared.generation;
  const policy::Policy& next = *generation->policy;
  generations.install(generation);
  webhook.aim(generation->webhook);
  set_bounds(next);
  if (names) names->pin(dns::names_to_pin(next));
  if (prepared.authority) ca_watch.adopt(*prepared.authority);
  if (prepared.upstream_tls) upstream_tls->replace(*prepared.upstream_tls);
  const std::string old_roots = prepared.upstream_tls ? std::exchange(roots, roots_of(next)) : roots;
  load_presets_for_questions(next);
  apply(live_rules.rebase(generations.snapshot()), roots != old_roots);
  if (control)
    control->post([this, timeout = next.upstream.timeouts.connect] { control->local().set_timeout(timeout); });
  if (is_in_charge) revoke_grants_without_a_tool();
}

void Server::Parts::revoke_grants_without_a_tool() {
  if (grants.registry() != nullptr) return;  // Other replicas may still have the tool.
  const std::shared_ptr<const policy::Policy> running = generations.current()->policy;
  for (const grants::GrantPtr& grant : grants.list()) {
    if (running->find_tool(grant->tool) == nullptr) grants.revoke(grant->id);
  }
}

}  // namespace penstock::server
