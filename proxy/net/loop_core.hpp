#pragma once

// Private to this room.

#include <array>
#include <limits>
#include <vector>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::net {

using Executor = boost::asio::io_context::executor_type;

/// An Asio handler never resumes a task. It notifies a Signal, which is harmless if the task has been cancelled, and
/// then calls `run_ready`.
struct Loop::Core {
  explicit Core(const Clock& time) : clock(time) {}

  /// One lane's use of the thread.
  struct Slice {
    Duration used{};
    LinkedList<Waiter> put_off;
  };

  void run_ready();
  /// Adds the time since the last call to the current lane's slice.
  void count_time();
  bool is_used_up(Lane lane) const { return slices[lane].used >= time_slice; }
  void post_turn();
  void ring_due_alarms();
  void set_timer(Instant due);

  const Clock& clock;
  // Alarms follow the injected clock, which Asio's timers cannot. They share one timer, which is set for the first.
  boost::intrusive::multiset<Alarm, boost::intrusive::constant_time_size<false>> alarms;
  Instant timer_due = Instant::max();
  LinkedList<Waiter> ready;
  LinkedList<Waiter> yielded;
  bool is_turn_posted = false;  // For those that yielded or were put off.
  std::array<Slice, std::numeric_limits<Lane>::max() + 1> slices;
  std::vector<Lane> used_up;
  Instant counted_until;

  // Other threads only post, so descriptors need no locks.
  boost::asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  boost::asio::executor_work_guard<Executor> keep_running{io.get_executor()};
  boost::asio::steady_timer timer{io};
};

}  // namespace penstock::net
