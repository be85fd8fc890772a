#pragma once

// Private to this room: no other code sees Asio, whose headers take seconds to compile.

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::net {

struct Loop::Core {
  explicit Core(const Clock& time) : clock(time) {}

  /// Every Asio handler ends with this call.
  void run_ready();
  void schedule(Alarm& alarm);
  void ring_due_alarms();
  void arm_timer();

  const Clock& clock;
  boost::asio::io_context io{1};
  boost::asio::steady_timer timer{io};
  Instant timer_due = Instant::max();
  boost::intrusive::multiset<Alarm, boost::intrusive::constant_time_size<false>> alarms;
  LinkedList<Waiter> ready;
  LinkedList<Waiter> yielded;
};

}  // namespace penstock::net
