#include "proxy/net/fairness/job_pool.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <stop_token>
#include <system_error>
#include <thread>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

namespace penstock::net {
namespace {

using Job = std::weak_ptr<const std::function<void()>>;

constexpr std::size_t thread_count = 2;
constexpr int niceness = 10;  // So that a worker that shares a core with a job runs first.

class JobPool {
 public:
  /// False if there is no thread to run it.
  bool add(Job job) {
    const std::scoped_lock lock(mutex_);
    try {
      if (threads_.size() < thread_count) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    } catch (const std::system_error&) {
      if (threads_.empty()) return false;
    }
    queues_[current_lane].push_back(std::move(job));
    queued_.notify_one();
    return true;
  }

 private:
  void serve(const std::stop_token& stop) {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), niceness);
    for (std::unique_lock lock(mutex_); queued_.wait(lock, stop, [this] { return !queues_.empty(); }); lock.lock()) {
      const Job next = take();
      lock.unlock();
      if (const auto job = next.lock()) (*job)();
    }
  }

  Job take() {
    auto queue = queues_.upper_bound(last_served_);
    if (queue == queues_.end()) queue = queues_.begin();
    last_served_ = queue->first;
    Job job = std::move(queue->second.front());
    queue->second.pop_front();
    if (queue->second.empty()) queues_.erase(queue);
    return job;
  }

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::map<Lane, std::deque<Job>> queues_;
  Lane last_served_ = shared_lane;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace

void queue_job(const std::weak_ptr<const std::function<void()>>& job) {
  static JobPool pool;
  if (!pool.add(job)) (*job.lock())();
}

}  // namespace penstock::net
