#include "proxy/server/server.hpp"

#include <fmt/format.h>

#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/server/handover/relay.hpp"
#include "proxy/server/parts.hpp"

namespace penstock::server {

void Server::Parts::set_bounds(const policy::Policy& by) {
  memory.set_limit(by.server.max_memory.value_or(memory_that_fits(worker_count)));
  const std::size_t fitting = connections_that_fit(worker_count);
  std::size_t per_client = by.server.max_connections_per_client;
  // Under a low descriptor limit, one client could otherwise take every connection.
  if (!by.server.max_connections) per_client = std::min(per_client, fitting - fitting / 8);
  connections.set_limits(by.server.max_connections.value_or(fitting), per_client);
}

void Server::Parts::relieve_memory() {
  for (const auto& worker : workers) worker->relieve_memory();
}

net::Task<> Server::Parts::keep_house() {
  const auto trim = [] {
    trim_heap();
    return true;
  };
  const auto this_minute = [this] { return std::chrono::floor<std::chrono::minutes>(clock.wall_time()); };
  for (auto minute = this_minute();;) {
    co_await net::sleep_for(std::chrono::seconds(1));
    // The hours of a rule may have ended.
    if (const auto now = this_minute(); std::exchange(minute, now) != now) {
      for (const auto& worker : workers) worker->review();
    }
    log->keep_house();
    if (memory.take_has_receded()) co_await net::offload(memory.limit(), trim);
  }
}

Readings Server::Parts::read() const {
  Readings readings{.connections = connections.total(),
                    .grants = grants.list().size(),
                    .reloads_applied = reloads_applied,
                    .reloads_refused = reloads_refused,
                    .last_reload_applied = last_reload_applied,
                    .webhook = webhook.counts(),
                    .memory_used = memory.used(),
                    .memory_limit = memory.limit(),
                    .ca_expires_at = leaves.authority().not_after()};
  for (const grants::GrantPtr& grant : grants.list()) readings.frozen_grants += grant->is_frozen ? 1 : 0;
  for (const std::shared_ptr<Generation> in_force = generations.current();
       const policy::Include& include : in_force->policy->includes) {
    readings.broken_includes += include.problem.empty() ? 0 : 1;
  }
  if (fleet) readings.store_available = fleet->client.is_connected();
  if (exporter) readings.telemetry = {exporter->sent(), exporter->dropped()};
  for (const auto& worker : workers) readings.tallies.push_back(&worker->tally());
  return readings;
}

void Server::Parts::on_grant(const grants::GrantPtr& grant, grants::Change change) {
  const std::string source = grant->source ? grant->source->to_string() : "";
  const audit::Record record{.event = audit::Event::grant,
                             .action = name_of(change),
                             .tool = grant->tool,
                             .grant = grant->id,
                             .labels = grant->labels,
                             .expires_at = grant->expires_at(),
                             .client = source,
                             .message = change == grants::Change::create ? std::string_view(grant->scope_text) : ""};
  if (options.relay == nullptr || options.relay->note(grant, change, grants.registry() != nullptr)) log->write(record);
  if (change == grants::Change::freeze) {
    for (const auto& worker : workers) worker->review();
  }
  if (grant->state == grants::State::live) return;
  if (fleet && change == grants::Change::revoke) fleet->grants.note_revoked(*grant);
  for (const auto& worker : workers) worker->evict(grant);
  generations.end_grant(grant->id);
  if (options.on_cut) options.on_cut();
}

void Server::Parts::count_refusal(const audit::Record& record) {
  // A client that is told to wait, or that meets a fault of the proxy's, has done no wrong.
  if (record.grant.empty() || !record.reason || status_of(*record.reason) >= 429) return;
  const std::shared_ptr<const policy::Policy> in_force = generations.current()->policy;
  const policy::Tool* tool = in_force->find_tool(record.tool);
  if (tool == nullptr || !tool->freeze_after) return;
  if (!grants.note_refusal(record.grant, tool->freeze_after->count, tool->freeze_after->period)) return;
  if (grants.registry() != nullptr) fleet->grants.spread_freeze(std::string(record.grant));
  const std::string message =
      fmt::format("grant {0} of tool '{1}' is frozen after {2} refusals; `penstock grant thaw {0}` undoes that",
                  record.grant, tool->name, tool->freeze_after->count);
  reporter()(message);
  webhook.note({.event = audit::Event::grant,
                .action = "freeze",
                .tool = record.tool,
                .grant = record.grant,
                .labels = record.labels,
                .message = message});
}

net::Task<> Server::Parts::accept(const Listening& from) {
  const net::Task<> taking = net::accept_each(from.sockets.tcp.get(), [this, &from](net::Accepted accepted) {
    const IpAddress client = accepted.peer.address;
    const policy::Listener& listener = from.in(workers.front()->services().snapshot->policy);
    if (auto slot = connections.enter(client, policy::check_served(listener, client))) {
      workers[next_worker++ % workers.size()]->adopt({std::move(accepted), from, std::move(slot)});
    }
  });
  co_await http::draining();
  if (is_in_charge) ::shutdown(from.sockets.tcp.get(), SHUT_RD);  // Newcomers are refused, not left in the backlog.
  --accepting;
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  parts_->halt_threads();
  if (parts_->fleet) parts_->fleet->client.stop();
  parts_->grants.expire();
  for (const grants::GrantPtr& grant : parts_->grants.list()) {
    if (parts_->grants.registry() == nullptr && parts_->is_in_charge) {
      parts_->grants.revoke(grant->id);
    } else {
      parts_->generations.end_grant(grant->id);  // It lives on elsewhere, but what was minted here does not.
    }
  }
  parts_->generations.stop();
  parts_->log->keep_house();
  parts_->log->write({.event = audit::Event::stop});
}

void Server::tidy() {
  parts_->live_rules.expire();
  parts_->generations.reap();
  parts_->ca_watch.check(*parts_->generations.current()->policy, parts_->options.reopen_ca);
}

void Server::drain() {
  parts_->draining = true;
  for (const auto& worker : parts_->workers) worker->drain(false);
  if (parts_->control) parts_->control->post(http::begin_drain);
}

bool Server::is_drained() const {
  // After a handover the operator's clients, too, must not notice.
  const bool is_answering =
      (parts_->admin && !parts_->admin->is_idle()) || (parts_->metrics && !parts_->metrics->is_idle());
  return parts_->accepting == 0 && parts_->connections.total() == 0 && (parts_->is_in_charge || !is_answering);
}

Duration Server::drain_timeout() const { return parts_->generations.current()->policy->server.drain_timeout; }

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

net::LastClients Server::last_clients() const {
  std::vector<int> listeners;
  listeners.reserve(parts_->listening.size());
  for (const Listening& each : parts_->listening) listeners.push_back(each.sockets.tcp.get());
  net::LastClients all;
  for (const auto& worker : parts_->workers)
    all = all + net::LastClients::of(*worker, listeners, [this] { return parts_->connections.total() > 0; });
  return all;
}

const std::string& Server::standing_grant() const { return parts_->standing_grant->id; }

const std::vector<std::string>& Server::warnings() const { return parts_->warnings; }

}  // namespace penstock::server
