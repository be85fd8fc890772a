#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "proxy/net/task.hpp"

namespace penstock::net {

/// The clients that a thread has yet to accept, or to finish with.
struct LastClients {
  using Limit = std::chrono::steady_clock::time_point;

  /// Blocks until there are none, or until `limit`, and says whether there are none. `thread` is the one that accepts
  /// them, so that none is missed on its way out of a backlog.
  template <class Thread>
  bool await(Thread& thread, Limit limit) const {
    const auto gone = std::make_shared<std::promise<void>>();
    const std::future<void> outcome = gone->get_future();
    thread.spawn([clients = *this, gone] { return watch(clients, gone); });
    return outcome.wait_until(limit) == std::future_status::ready;
  }

  std::vector<int> listeners;
  std::function<bool()> is_serving;

 private:
  static Task<> watch(LastClients clients, std::shared_ptr<std::promise<void>> gone);
};

}  // namespace penstock::net
