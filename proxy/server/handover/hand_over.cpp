#include <chrono>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/json.hpp"
#include "proxy/audit/write/log.hpp"
#include "proxy/credentials/store.hpp"
#include "proxy/grants/registry.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/handover/process.hpp"
#include "proxy/server/handover/upgrades.hpp"

namespace penstock::server::handover {
namespace {

using namespace std::chrono_literals;
using credentials::report_on_stderr;

constexpr Duration time_to_start = 60s;
// Shorter, since the admin API and DNS wait meanwhile.
constexpr Duration patience = 10s;
constexpr Duration exit_check_interval = 50ms;

net::Task<bool> share(audit::Log& log) {
  net::Handover<bool> shared;
  log.share(shared.sender());
  co_return co_await shared.value();
}

}  // namespace

void Upgrades::listen() {
  accepting_.add(net::accept_each((*listener_)->descriptor(), [this](net::Accepted accepted) {
    greeting_.add(greet(std::move(accepted.socket)));
  }));
}

Status Upgrades::check_may_hand_over() const {
  if (::getpid() == 1) return failure("the running process is PID 1, whose exit would end the new one too");
  if (has_handed_over_) return failure("this process has handed over already");
  if (!listener_) return listener_.error();
  if (successor_) return failure("another process is taking over");
  return {};
}

void Upgrades::upgrade() {
  Status possible = check_may_hand_over();
  if (possible && started_) possible = failure("the last one that was started has yet to take over");
  Result<Successor> started = possible ? start_successor() : possible.error();
  if (!started) return report_on_stderr("cannot start a new process: " + started.error().message);
  report_on_stderr(fmt::format("started process {} to take over", started->id()));
  started_ = std::move(*started);
  following_.add(watch_started());
}

net::Task<> Upgrades::watch_started() {
  while (!has_handed_over_ && !started_->has_ended()) co_await net::sleep_for(exit_check_interval);
  if (!has_handed_over_) report_on_stderr(fmt::format("process {} has ended without taking over", started_->id()));
  started_.reset();
}

net::Task<> Upgrades::greet(Descriptor socket) {
  auto channel = std::make_unique<Channel>(std::move(socket));
  const Result<Message> hello = co_await next(*channel, patience);
  if (!hello) co_return;  // A plain `serve` connects only to see whether the socket is in use.

  Status outcome = check_may_hand_over();
  if (uid_of_peer(channel->descriptor()) != ::geteuid() || !check_peer_is_unconfined(channel->descriptor())) {
    outcome = failure("the running process is another user's, or in another user namespace");
  } else if (integer_member(*hello, "version") != version) {
    outcome = failure("the two versions cannot hand over to each other; restart the proxy");
  }
  if (outcome) {
    successor_ = std::move(channel);
    outcome = co_await hand_over(integer_member(*hello, "pid").value_or(0));
    if (outcome) co_return;
    channel = std::move(successor_);
    relay_.remove(*channel);
    server_->log().unshare();
    server_->resume_changes();
  }
  channel->send({{"type", "refused"}, {"why", outcome.error().message}});
  report_on_stderr("the upgrade has failed, and this process goes on: " + outcome.error().message);
}

net::Task<Status> Upgrades::hand_over(std::int64_t pid) {
  const std::optional<bool> is_shared = co_await net::within(patience, share(server_->log()));
  if (is_shared != true) co_return failure("the running process cannot write the audit log");
  for (const auto& [name, socket] : server_->sockets()) successor_->send({{"type", "socket"}, {"name", name}}, socket);
  successor_->send({{"type", "socket"}, {"name", own_socket_name}}, (*listener_)->descriptor());
  successor_->send({{"type", "offered"}, {"log_key_check", server_->log().key_check()}});
  const Result<Message> ready = co_await next(*successor_, time_to_start);
  if (!ready) co_return ready.error();

  grants::Table& grants = server_->state().grants;
  if (grants.registry() != nullptr) {
    // The new process records only the changes that came after its own first look.
    [[maybe_unused]] const Status current = co_await grants.registry()->catch_up();
  }
  co_await server_->pause_changes();
  relay_.add(*successor_);
  relay_.send_state(*successor_);
  successor_->send({{"type", "current"}});
  const Result<Message> loaded = co_await next(*successor_, patience);
  if (!loaded) co_return loaded.error();

  // Nobody could revoke the grants of this process's streams any more.
  const std::string store = server_->state().store;
  if (string_member(*loaded, "store") != store) {
    if (!store.empty()) co_return failure("an upgrade cannot change or remove server.store; restart the proxy");
    for (const grants::GrantPtr& grant : grants.list()) grants.revoke(grant->id);
  }
  has_handed_over_ = true;
  relay_.set_leads(false);
  (*listener_)->set_owns_file(false);
  close();
  server_->hand_over();
  successor_->send({{"type", "yours"}});
  // The new process says so too, but this one might exit first.
  notify_service_manager(fmt::format("MAINPID={}", pid));
  report_on_stderr(fmt::format("process {} has taken over", pid));
  following_.add(follow_successor());
  on_handed_over_();
  co_return Status();
}

net::Task<> Upgrades::follow_successor() {
  co_await follow(*successor_);
  successor_.reset();
  relay_.drop_grants();  // They end with the process that has them.
}

void Upgrades::close() {
  accepting_.cancel();
  listener_ = failure("this process is draining");
  if (has_handed_over_) return;
  greeting_.cancel();
  if (!successor_) return;
  relay_.remove(*successor_);
  successor_.reset();
  server_->resume_changes();
}

bool Upgrades::is_settled() const { return !successor_ || (!predecessor_ && successor_->is_flushed()); }

}  // namespace penstock::server::handover
