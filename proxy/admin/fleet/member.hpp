#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "proxy/admin/fleet/message.hpp"
#include "proxy/approvals/queue.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/redis/roster.hpp"

namespace penstock::server {

/// This process among those that share a store. It tells them what waits here, answers the admin calls that they
/// relay, and relays its own. It lives on the control thread, and must outlive that thread's tasks.
class Member {
 public:
  static constexpr Duration beat_interval = std::chrono::milliseconds(100);
  /// For the next `beat_interval` after each call, since a reply is due and calls come in runs.
  static constexpr Duration quick_interval = std::chrono::milliseconds(10);
  static constexpr std::chrono::seconds patience{8};
  static constexpr std::size_t max_reply_size = std::size_t{16} << 20U;

  /// What changes while a process runs.
  struct State {
    std::string policy;  // Its digest.
    bool draining = false;
    std::uint64_t connections = 0;
  };
  struct Parts {
    std::string replica;
    std::string version;
    std::function<State()> state;
    const approvals::Queue& queue;
    const redaction::KnownSecrets& secrets;
  };

  /// Of the admin API's `routes`, it keeps those that may be relayed.
  Member(Parts parts, const std::vector<Route>& routes);

  /// Until it is cancelled, through a drain too. Without a store it is not run, and the process is a fleet of one.
  net::Task<> run(redis::Roster& roster);

  /// Random, since during an upgrade two processes have one name.
  const std::string& instance() const { return instance_; }
  const Parts& parts() const { return parts_; }
  /// Null unless it runs.
  redis::Roster* roster() const { return roster_; }
  /// The admin API's Replica.
  boost::json::object describe() const;

  /// Has that process answer a call, as if its caller had made it there. For this process the store is not needed.
  net::Task<Reply> relay(std::string instance, std::string method, std::string path, const Call& call);

 private:
  using Outbox = std::vector<std::pair<std::string, std::string>>;  // To whom, and what.

  /// Also notes that the store now has these changes.
  redis::Roster::Beat next_beat();
  void receive(Message message, net::TaskGroup& tasks);
  net::Task<> serve(Message call);
  net::Task<> post_reply(std::string instance, std::string text);
  const Route* find_route(std::string_view method, std::string_view path) const;
  net::Task<Reply> answer(std::string_view method, std::string_view path, Call call) const;
  void hurry();

  const Parts parts_;
  const std::string instance_;
  std::vector<Route> routes_;
  redis::Roster* roster_ = nullptr;
  std::map<std::string, std::string> published_;  // By id. Only a question's text is kept, as only that changes.
  bool is_in_step_ = false;                       // Whether the store has just those.
  std::int64_t calls_made_ = 0;
  std::map<std::int64_t, std::function<void(Message)>> awaited_;  // By number.
  std::size_t calls_served_ = 0;                                  // At this moment.
  Outbox outbox_;
  Instant quick_until_;
  net::Signal woken_;
};

}  // namespace penstock::server
