#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include <boost/container/small_vector.hpp>

#include "policy/rules/limit.hpp"
#include "proxy/limits/counter_table.hpp"
#include "proxy/limits/obstacle.hpp"
#include "proxy/limits/ticket.hpp"

namespace penstock::limits {

struct Claim {
  Terms terms;
  Counter* counter;

  bool is_concurrent() const { return terms.kind == policy::Limit::Kind::concurrent; }
  bool has_free_slot() const { return counter->running < terms.count; }
};

/// The state of a Ticket. Only the limiter changes it, under its lock.
struct Reservation {
  std::atomic<Ticket::State> state = Ticket::State::queued;
  boost::container::small_vector<Claim, 4> claims;  // One for each counter.
  std::uint64_t arrival = 0;
  Instant granted_at;
  const Claim* waiting_on = nullptr;  // While queued: the claim whose counter's queue it is in.
  std::function<void()> wake;
  Obstacle obstacle{};  // Once refused.

  void add_claim(const Terms& terms, Counter& counter);
  /// Grants, queues or refuses. It must be in no queue.
  void decide(Instant now);
  void refuse(const Obstacle& cause);
  void leave_queue();
  /// Frees what it holds. With `refund`, also what it counted.
  void release(bool refund);
};

}  // namespace penstock::limits
