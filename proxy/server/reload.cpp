#include "policy/lint/warnings.hpp"
#include "proxy/server/parts.hpp"
#include "proxy/server/settings/fixed_settings.hpp"

namespace penstock::server {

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
  if (control)
    control->post([this, timeout = next.upstream.timeouts.connect] { control->local().set_timeout(timeout); });
  if (grants.registry() != nullptr) return;  // Other replicas may still have the tool.
  for (const grants::GrantPtr& grant : grants.list()) {
    if (next.find_tool(grant->tool) == nullptr) grants.revoke(grant->id);
  }
}

}  // namespace penstock::server
