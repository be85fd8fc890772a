#pragma once

#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "proxy/net/upload.hpp"

namespace penstock::net {

/// The clients that a thread has yet to accept, or to finish with.
struct LastClients {
  /// Blocks until `thread` has looked. It must be the one that accepts from `listeners`, so that no client is missed on
  /// its way out of a backlog.
  template <class Thread>
  static LastClients of(Thread& thread, const std::vector<int>& listeners, const std::function<bool()>& is_serving) {
    const auto seen = std::make_shared<std::promise<LastClients>>();
    thread.post([&, seen] { seen->set_value(of_this_thread(listeners, is_serving())); });
    return seen->get_future().get();
  }

  LastClients operator+(const LastClients& other) const {
    return {remain || other.remain, combined(uploads, other.uploads)};
  }

  bool remain = false;
  Progress uploads;

 private:
  static LastClients of_this_thread(const std::vector<int>& listeners, bool is_serving);
};

}  // namespace penstock::net
