#pragma once

#include <coroutine>
#include <cstdint>

#include <boost/intrusive/list.hpp>

namespace penstock::net {

using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;

/// A list that owns nothing. An item leaves it when the item is destroyed.
template <class T>
using LinkedList = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;
using Linked = boost::intrusive::list_base_hook<AutoUnlink>;

/// Whose time a task uses. Each client has a lane, and a Loop lets no lane run for long while others wait. A task
/// resumes in the lane in which it began to wait.
using Lane = std::uint8_t;
/// For work that is no one client's. It is never put off.
inline constexpr Lane shared_lane = 0;
/// Only the Loop changes it.
inline constinit thread_local Lane current_lane = shared_lane;

/// A suspended coroutine, in the queue of whatever will wake it.
class Waiter : public Linked {
 public:
  /// Does not wait.
  Waiter() = default;
  explicit Waiter(LinkedList<Waiter>& queue) : queue_(&queue) {}

  bool await_ready() const { return queue_ == nullptr; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    lane_ = current_lane;
    queue_->push_back(*this);
  }
  void await_resume() const {}
  void resume() const { coroutine_.resume(); }
  Lane lane() const { return lane_; }

 private:
  LinkedList<Waiter>* queue_ = nullptr;
  std::coroutine_handle<> coroutine_;
  Lane lane_ = shared_lane;
};

/// A condition variable for the tasks of one Loop. It remembers nothing: wait in a loop that tests the condition.
class Signal {
 public:
  Waiter wait() { return Waiter(waiters_); }
  /// Those that wait now will run after the caller has suspended, never inside this call.
  void notify();

 private:
  LinkedList<Waiter> waiters_;
};

}  // namespace penstock::net
