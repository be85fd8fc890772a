#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "proxy/net/loop_thread.hpp"
#include "proxy/redis/connection.hpp"

namespace penstock::redis {

/// The error that a sandbox sees when the store is down. Only the operator is told the cause.
Error unavailable();

/// The process's one pipelined connection to Redis. It runs on its own thread, and reconnects when the connection is
/// lost. While Redis is known to be down, calls fail at once. Safe on any thread.
class Client {
 public:
  static constexpr Duration reply_timeout = std::chrono::seconds(1);
  static constexpr Duration connect_timeout = std::chrono::seconds(2);
  static constexpr Duration retry_interval = std::chrono::milliseconds(200);
  static constexpr std::size_t max_pending = 65536;

  using Connect = std::function<Result<upstream::Connector>()>;
  using Report = std::function<void(const std::string&)>;
  using Receiver = std::function<void(Result<Answer>)>;

  Client(policy::Store settings, std::optional<Secret> password, Report report)
      : settings_(std::move(settings)), password_(std::move(password)), report_(std::move(report)) {}

  /// Before anything else. Does not wait for the store.
  Status start(const Clock& clock, const Connect& connect);
  /// Lets the calls made so far finish, then ends the thread. Later calls are dropped.
  void stop();

  bool is_connected() const { return connected_; }
  /// `receiver`, if any, is called on the client's thread. A call that fails may still have been run.
  void send(Call call, Receiver receiver = {});
  /// For a thread with a Loop. If the task is cancelled, `unwanted` gets the answer.
  net::Task<Result<Answer>> ask(Call call, Receiver unwanted = {});
  /// Starts a task on the client's thread.
  void spawn(std::function<net::Task<>()> start_task) { thread_->spawn(std::move(start_task)); }

 private:
  struct Pending {
    Call call;
    Receiver receiver;
    bool whole = false;
  };

  net::Task<> enqueue(Pending pending);
  net::Task<> maintain();
  net::Task<Status> converse(Connection& connection);
  net::Task<Status> write_calls(Connection& connection, net::Deadline& deadline);
  net::Task<Status> read_replies(Connection& connection, net::Deadline& deadline);
  void tell_operator(const std::string& news);
  static void fail_all(std::deque<Pending>& calls);

  policy::Store settings_;
  std::optional<Secret> password_;
  Report report_;
  std::atomic<bool> connected_ = false;
  bool stopped_ = false;
  // Only the client's thread uses these.
  bool down_ = false;
  std::string last_news_;
  std::deque<Pending> unsent_;
  std::deque<Pending> unanswered_;
  net::Signal queued_;
  std::unique_ptr<net::LoopThread<upstream::Connector>> thread_;  // Last, since its tasks use all the rest.
};

}  // namespace penstock::redis
