#include <chrono>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/json.hpp"
#include "proxy/credentials/store.hpp"
#include "proxy/grants/registry.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/server/handover/process.hpp"
#include "proxy/server/handover/upgrades.hpp"

namespace penstock::server::handover {
namespace {

using namespace std::chrono_literals;

constexpr Duration patience = 30s;  // The old process may be in the middle of a reload.
constexpr Duration store_patience = 5s;
constexpr Duration store_retry_interval = 20ms;

Error cannot_take_over(const Error& cause) { return {cause.reason, "cannot take over: " + cause.message}; }

}  // namespace

net::Task<Status> Upgrades::inherit() {
  const Status found = find_socket(false);
  Result<Descriptor> socket = found ? connect_to_unix(path_) : found.error();
  if (!socket) {
    credentials::report_on_stderr("no process serves this policy, so there is nothing to take over");
    co_return Status();
  }
  if (uid_of_peer(socket->get()) != ::geteuid()) {
    co_return cannot_take_over(failure("the running process is another user's"));
  }
  predecessor_ = std::make_unique<Channel>(std::move(*socket));
  predecessor_->send({{"type", "hello"}, {"version", version}, {"pid", ::getpid()}});
  relay_.set_leads(false);
  for (inheritance_.emplace();;) {
    const Result<Message> message = co_await next(*predecessor_, patience);
    if (!message) co_return cannot_take_over(message.error());
    const auto type = string_member(*message, "type");
    if (type == "socket") {
      inheritance_->add(std::string(string_member(*message, "name").value_or("")), predecessor_->take_descriptor());
    } else if (type == "offered") {
      inheritance_->log_key_check = string_member(*message, "log_key_check").value_or("");
      co_return Status();
    }
  }
}

net::Task<Status> Upgrades::begin(Server& server, std::function<void()> on_handed_over) {
  server_ = &server;
  on_handed_over_ = std::move(on_handed_over);
  relay_.attach(server.state());
  if (predecessor_) {
    const Status taken = co_await take_over();
    if (!taken) co_return cannot_take_over(taken.error());
  } else {
    const Status found = find_socket(true);
    listener_ = found ? UnixListener::open(path_) : found.error();
  }
  if (listener_) listen();
  notify_service_manager(fmt::format("READY=1\nMAINPID={}", ::getpid()));
  co_return Status();
}

// Until then, every request with a grant would be refused.
net::Task<Status> Upgrades::catch_up_with_store() {
  grants::Registry* const store = server_->state().grants.registry();
  if (store == nullptr) co_return Status();
  for (const Instant end = system_clock().now() + store_patience; system_clock().now() < end;) {
    const Status current = co_await store->catch_up();
    if (current) co_return Status();
    co_await net::sleep_for(store_retry_interval);
  }
  co_return failure("server.store cannot be reached");
}

net::Task<Status> Upgrades::take_over() {
  const Status current = co_await catch_up_with_store();
  if (!current) co_return current;
  relay_.set_leads(true);
  predecessor_->send({{"type", "ready"}});
  for (;;) {
    const Result<Message> message = co_await next(*predecessor_, patience);
    if (!message) co_return message.error();
    const auto type = string_member(*message, "type");
    if (type == "yours") break;
    if (type == "current") {
      predecessor_->send({{"type", "loaded"}, {"store", server_->state().store}});
    } else if (!relay_.take(*message, *predecessor_)) {
      co_return failure("the running process has a grant that this version cannot read");
    }
  }
  relay_.add(*predecessor_);
  server_->take_over();
  listener_ = UnixListener::adopt(inheritance_->take(own_socket_name), path_);
  (*listener_)->set_owns_file(true);
  inheritance_->retire_the_rest();
  following_.add(follow_predecessor());
  co_return Status();
}

net::Task<> Upgrades::follow_predecessor() {
  co_await follow(*predecessor_);
  predecessor_.reset();
}

}  // namespace penstock::server::handover
