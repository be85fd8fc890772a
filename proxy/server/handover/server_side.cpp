// The members of Server that only an upgrade needs.

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "proxy/http/drain.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/server/handover/inheritance.hpp"
#include "proxy/server/handover/relay.hpp"
#include "proxy/server/parts.hpp"

namespace penstock::server {
namespace {

template <class Thread>
void set_gate(Thread& thread, Gate& gate, bool is_open, const std::function<void(bool)>& done = {}) {
  thread.spawn([&gate, is_open, done] { return gate.set(is_open, done); });
}

template <class Thread>
net::Task<> close_gate(Thread& thread, Gate& gate) {
  net::Handover<bool> closed;
  set_gate(thread, gate, false, closed.sender());
  co_await closed.value();
}

}  // namespace

Descriptor Server::Parts::inherit(const std::string& name) const {
  return options.inheritance != nullptr ? options.inheritance->take(name) : Descriptor();
}

void Server::Parts::write_rule_record(const audit::Record& record) const {
  // What nobody decided happens in each process, and the newest records it.
  if (!record.extra.empty() || options.relay == nullptr || options.relay->leads()) log->write(record);
}

void Server::Parts::on_rule(const LiveRule& rule, bool is_added) const {
  if (options.relay != nullptr) options.relay->note(rule, is_added);
}

handover::State Server::state() {
  const std::optional<policy::Store>& store = parts_->policy.server.store;
  return {parts_->clock, parts_->grants, parts_->live_rules, parts_->names ? &*parts_->names : nullptr,
          store ? store->authority.to_string() + '/' + std::to_string(store->database) : ""};
}

audit::Log& Server::log() { return *parts_->log; }

std::vector<std::pair<std::string, int>> Server::sockets() const {
  const policy::Server& settings = parts_->policy.server;
  std::vector<std::pair<std::string, int>> all;
  for (const Listening& each : parts_->listening) {
    const policy::Listener& listener = each.in(parts_->policy);
    all.emplace_back(handover::socket_name(listener.address, name_of(listener.mode)), each.sockets.tcp.get());
    if (each.sockets.udp) all.emplace_back(handover::datagram_socket_name(each.endpoint), each.sockets.udp.get());
  }
  if (settings.admin) all.emplace_back(handover::socket_name(*settings.admin), parts_->admin->descriptor());
  if (settings.metrics) {
    all.emplace_back(handover::socket_name(*settings.metrics, "metrics"), parts_->metrics_socket.get());
  }
  return all;
}

net::Task<> Server::pause_changes() {
  co_await close_gate(*parts_->control, parts_->admin_gate);
  co_await close_gate(*parts_->workers.back(), parts_->dns_gate);
}

void Server::resume_changes() {
  set_gate(*parts_->control, parts_->admin_gate, true);
  set_gate(*parts_->workers.back(), parts_->dns_gate, true);
}

void Server::take_over() {
  parts_->is_in_charge = true;
  if (parts_->admin) parts_->admin->set_owns_file(true);
  parts_->revoke_grants_without_a_tool();
  resume_changes();
  set_gate(*parts_->control, parts_->metrics_gate, true);
  parts_->start_accepting();
}

void Server::hand_over() {
  parts_->is_in_charge = false;
  if (parts_->admin) parts_->admin->set_owns_file(false);
  for (const auto& worker : parts_->workers) worker->drain(true);
  set_gate(*parts_->control, parts_->metrics_gate, false);
  parts_->control->post(http::begin_slow_drain);
}

}  // namespace penstock::server
