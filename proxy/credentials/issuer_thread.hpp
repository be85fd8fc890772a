#pragma once

#include <functional>
#include <future>
#include <memory>
#include <thread>

#include "proxy/net/loop.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/upstream/connector.hpp"

namespace penstock::credentials {

/// The one thread on which tokens are fetched, signed and revoked, so that no worker is ever held up.
class IssuerThread {
 public:
  /// `connect` is called once, on the new thread.
  static Result<std::unique_ptr<IssuerThread>> start(const Clock& clock,
                                                     const std::function<Result<upstream::Connector>()>& connect);
  ~IssuerThread() { halt(); }

  /// Cancels its tasks, and waits for that.
  void halt();

  /// Safe on any thread.
  void spawn(std::function<net::Task<>()> start_task);
  /// Only for its own tasks.
  upstream::Connector& connector() { return *connector_; }

 private:
  explicit IssuerThread(const Clock& clock) : loop_(clock) {}
  void run(const std::function<Result<upstream::Connector>()>& connect, std::promise<Status> started);

  net::Loop loop_;
  std::thread thread_;
  upstream::Connector* connector_ = nullptr;  // These two live on the thread's stack.
  net::TaskGroup* tasks_ = nullptr;
};

}  // namespace penstock::credentials
