#pragma once

#include <functional>
#include <memory>

#include "proxy/admin/service/gate.hpp"
#include "proxy/audit/write/metrics.hpp"
#include "proxy/ingress/context.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/connection_limiter.hpp"
#include "proxy/server/listening.hpp"
#include "proxy/server/shared.hpp"

namespace penstock::server {

struct Incoming {
  net::Accepted accepted;
  const Listening& from;
  std::shared_ptr<const ConnectionLimiter::Slot> slot;
};

/// A thread with its loop, resolver and pool. A connection stays on one worker. Its methods are safe on any thread.
class Worker {
 public:
  static Result<std::unique_ptr<Worker>> start(const Shared& shared);

  /// Starts a task on the worker's thread. It runs until it ends or the worker stops.
  void spawn(std::function<net::Task<>()> start_task) { thread_->spawn(std::move(start_task)); }
  void post(std::function<void()> work) { thread_->post(std::move(work)); }
  void adopt(Incoming incoming);
  /// Answers a DNS listener's datagrams while the gate is open.
  void serve_names(const Listening& listening, Gate& gate);
  /// Puts a policy in force, and has running exchanges judged by it. Waits, so it is not for a worker's thread.
  void apply(pipeline::SnapshotPtr snapshot, bool has_other_roots);
  /// Closes connections of the heaviest client until the memory budget has room.
  void relieve_memory();
  /// Has running exchanges judged again by the policy in force.
  void review();
  void drain(bool is_handing_over);
  const audit::Tally& tally() const { return tally_; }
  /// Only for this worker's own tasks.
  pipeline::Services& services();
  /// Closes the connections of a grant that has ended.
  void evict(grants::GrantPtr grant);
  /// Cancels every task, which records the open exchanges, and waits for the thread to end.
  void stop() { thread_->halt(); }

 private:
  struct State;
  Worker() = default;
  ingress::Context& context();

  audit::Tally tally_;
  std::unique_ptr<net::LoopThread<std::shared_ptr<State>>> thread_;
};

}  // namespace penstock::server
