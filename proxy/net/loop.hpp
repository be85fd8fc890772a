#pragma once

#include <functional>
#include <memory>

#include "policy/base/clock.hpp"
#include "proxy/net/signal.hpp"

namespace penstock::net {

/// One thread's event loop, on Asio's io_context. Only `post` and `stop` may be called from other threads.
class Loop {
 public:
  explicit Loop(const Clock& clock);
  ~Loop();

  /// Makes this the calling thread's loop, which every Signal, Deadline and Watch on the thread then uses.
  void enter();
  static Loop& current();

  void run();
  /// Runs what is ready and what the clock has made due. If there is none, waits for some if asked to.
  void run_once(bool may_wait);
  void stop();
  void post(std::function<void()> work);

  Instant now() const { return clock_.now(); }
  WallTime wall_time() const { return clock_.wall_time(); }
  /// Resumes the caller after the tasks that are ready now, and after a look for new events.
  Waiter yield();
  /// The same with no look for new events, so the caller does not wait for every lane to have its turn.
  Waiter defer();

  /// How long a lane may run before the other lanes, and new events, have their turn.
  static constexpr Duration time_slice = std::chrono::milliseconds(1);
  /// Yields only if the caller's lane has used its time slice. Long work awaits this between its steps.
  Waiter checkpoint();
  /// Moves the caller, and the tasks that it goes on to start, to another lane.
  void enter_lane(Lane lane);

  /// Asio's headers are slow to compile, so only a few files of this room see it.
  struct Core;
  Core& core() { return *core_; }

 private:
  const Clock& clock_;
  std::unique_ptr<Core> core_;
};

}  // namespace penstock::net
