#pragma once

// Private to this room.

#include <atomic>
#include <mutex>
#include <vector>

#include "policy/types/descriptor.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::net {

struct Loop::Core {
  Core();

  int milliseconds_to_wait(Instant now) const;
  /// Only notifies, so no Watch can be destroyed while the kernel's list still names it. Says if the doorbell rang.
  bool collect_events(int milliseconds);
  void ring_due_alarms(Instant now);
  void run_posted();
  void run_ready();

  Descriptor poller;
  Descriptor doorbell;  // Other threads ring it.
  boost::intrusive::multiset<Alarm, boost::intrusive::constant_time_size<false>> alarms;
  LinkedList<Waiter> ready;
  LinkedList<Waiter> yielded;

  std::atomic<bool> stopped = false;
  std::mutex posted_mutex;
  std::vector<std::function<void()>> posted;
};

}  // namespace penstock::net
