#pragma once

#include <functional>
#include <future>
#include <memory>
#include <thread>

#include "policy/base/error.hpp"
#include "proxy/net/block_cache.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/task_group.hpp"

namespace penstock::net {

/// A Loop on a thread of its own. Its tasks share one `Local`, which is made, used and destroyed on that thread.
template <class Local>
class LoopThread {
 public:
  using Maker = std::function<Result<Local>()>;
  using Work = std::function<void(Local&)>;

  /// `on_halt` is called on the thread, just before its tasks are cancelled.
  static Result<std::unique_ptr<LoopThread>> start(const Clock& clock, const Maker& make, const Work& on_halt = {}) {
    std::unique_ptr<LoopThread> made(new LoopThread(clock));
    std::promise<Status> started;
    std::future<Status> outcome = started.get_future();
    made->thread_ = std::thread(&LoopThread::run, made.get(), make, on_halt, std::move(started));
    if (const Status status = outcome.get(); !status) return status.error();
    return made;
  }
  ~LoopThread() { halt(); }

  /// Cancels its tasks, and waits for that.
  void halt() {
    loop_.stop();
    if (thread_.joinable()) thread_.join();
  }

  // These two are safe on any thread.
  void spawn(std::function<Task<>()> start_task) {
    loop_.post([this, start_task = std::move(start_task)] { tasks_->add(start_task()); });
  }
  void post(std::function<void()> work) { loop_.post(std::move(work)); }

  /// Only on its own thread.
  Local& local() { return *local_; }

 private:
  explicit LoopThread(const Clock& clock) : loop_(clock) {}

  void run(const Maker& make, const Work& on_halt, std::promise<Status> started) {
    const BlockCache blocks;
    loop_.enter();
    Result<Local> local = make();
    if (!local) return started.set_value(local.error());
    TaskGroup tasks;
    local_ = &*local;
    tasks_ = &tasks;
    started.set_value({});
    loop_.run();
    if (on_halt) on_halt(*local);
  }

  Loop loop_;
  std::thread thread_;
  Local* local_ = nullptr;  // These two live on the thread's stack.
  TaskGroup* tasks_ = nullptr;
};

}  // namespace penstock::net
