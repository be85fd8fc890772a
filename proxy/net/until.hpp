#pragma once

#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::net {

/// Waits until the signal is notified or one of the tasks is done. It allocates nothing.
template <class... Tasks>
class Until {
 public:
  explicit Until(Signal& signal, Tasks&... tasks) : waiter_(signal.wait()), first_(tasks...) {}

  bool await_ready() const { return first_.await_ready(); }
  void await_suspend(std::coroutine_handle<> caller) {
    waiter_.await_suspend(caller);
    first_.await_suspend(caller);
  }
  void await_resume() {
    waiter_.unlink();
    first_.await_resume();
  }

 private:
  Waiter waiter_;
  FirstOf<Tasks...> first_;
};

template <class... Tasks>
Until<Tasks...> until(Signal& signal, Tasks&... tasks) {
  return Until<Tasks...>(signal, tasks...);
}

}  // namespace penstock::net
