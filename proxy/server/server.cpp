#include "proxy/server/server.hpp"

#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/fairness/job_pool.hpp"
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
  for (;;) {
    co_await net::sleep_for(std::chrono::seconds(1));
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
  if (fleet) readings.store_available = fleet->client.is_connected();
  for (const auto& worker : workers) readings.tallies.push_back(&worker->tally());
  return readings;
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
  if (fleet && state == grants::State::revoked) fleet->grants.note_revoked(*grant);
  for (const auto& worker : workers) worker->evict(grant);
  generations.end_grant(grant->id);
  if (options.on_cut) options.on_cut();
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
  ::shutdown(from.sockets.tcp.get(), SHUT_RD);  // Newcomers are refused, not left in the backlog.
  --accepting;
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  parts_->halt_threads();
  if (parts_->fleet) parts_->fleet->client.stop();
  parts_->grants.expire();
  for (const grants::GrantPtr& grant : parts_->grants.list()) {
    if (parts_->grants.registry() == nullptr) {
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
  for (const auto& worker : parts_->workers) worker->drain();
  if (parts_->control) parts_->control->post(http::begin_drain);
}

bool Server::is_drained() const { return parts_->accepting == 0 && parts_->connections.total() == 0; }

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

const std::string& Server::standing_grant() const { return parts_->standing_grant->id; }

const std::vector<std::string>& Server::warnings() const { return parts_->warnings; }

}  // namespace penstock::server
