#include "proxy/net/task_group.hpp"

namespace penstock::net {

TaskGroup::Member TaskGroup::hold(TaskGroup& /*group*/, Task<> task) { co_await task; }

void TaskGroup::add(Task<> task) {
  if (!task.done()) hold(*this, std::move(task));
}

void TaskGroup::cancel() {
  while (!members_.empty()) std::coroutine_handle<Member::promise_type>::from_promise(members_.front()).destroy();
}

}  // namespace penstock::net
