#pragma once

#include <functional>

#include "proxy/net/loop.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::server {

/// Starts and cancels the tasks that read listening sockets, while the sockets stay open. For one thread, whose tasks
/// it must outlive.
class Gate {
 public:
  explicit Gate(bool is_open) : is_open_(is_open) {}

  /// Keeps a task running whenever the gate is open. Never ends.
  net::Task<> run(std::function<net::Task<>()> start) {
    for (;;) {
      while (!is_open_) co_await changed_.wait();
      const net::Task<> running = start();
      while (is_open_) co_await changed_.wait();
    }
  }

  /// Calls `done`, which may be empty, once the tasks have started or stopped.
  net::Task<> set(bool is_open, std::function<void(bool)> done) {
    is_open_ = is_open;
    changed_.notify();
    co_await net::Loop::current().yield();
    if (done) done(true);
  }

 private:
  bool is_open_;
  net::Signal changed_;
};

}  // namespace penstock::server
