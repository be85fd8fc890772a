#pragma once

#include <coroutine>

#include <boost/intrusive/list.hpp>

namespace penstock::net {

using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;

/// A list that owns nothing. An item leaves it when the item is destroyed.
template <class T>
using LinkedList = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;
using Linked = boost::intrusive::list_base_hook<AutoUnlink>;

/// A suspended coroutine, in the queue of whatever will wake it.
class Waiter : public Linked {
 public:
  explicit Waiter(LinkedList<Waiter>& queue) : queue_(queue) {}

  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    queue_.push_back(*this);
  }
  void await_resume() const {}
  void resume() const { coroutine_.resume(); }

 private:
  LinkedList<Waiter>& queue_;
  std::coroutine_handle<> coroutine_;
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
