#pragma once

#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::net {

/// Owns tasks that nobody awaits. Each is freed when it ends; destroying the group cancels the rest.
class TaskGroup {
 public:
  TaskGroup() = default;
  ~TaskGroup() { cancel(); }

  void add(Task<> task);
  void cancel();

 private:
  struct Member {
    struct promise_type : Linked {
      promise_type(TaskGroup& group, Task<>& /*task*/) { group.members_.push_back(*this); }
      Member get_return_object() const { return {}; }
      std::suspend_never initial_suspend() const noexcept { return {}; }
      std::suspend_never final_suspend() const noexcept { return {}; }
      void return_void() const {}
      void unhandled_exception() const noexcept { std::terminate(); }
    };
  };

  static Member hold(TaskGroup& group, Task<> task);

  LinkedList<Member::promise_type> members_;
};

}  // namespace penstock::net
