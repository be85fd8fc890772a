#include "proxy/limits/limiter.hpp"

#include "proxy/limits/counter_table.hpp"
#include "proxy/limits/reservation.hpp"

namespace penstock::limits {
namespace {

/// Of those at the head of these counters' queues, the first to arrive that has a slot there now.
Reservation* next_in_line(const Reservation& finished) {
  Reservation* next = nullptr;
  for (const Claim& claim : finished.claims) {
    if (claim.counter->queue.empty()) continue;
    Reservation* head = claim.counter->queue.begin()->second;
    if (head->waiting_on->has_free_slot() && (next == nullptr || head->arrival < next->arrival)) next = head;
  }
  return next;
}

}  // namespace

Limiter::Limiter(const Clock& clock) : clock_(clock), counters_(std::make_unique<CounterTable>(max_clients)) {}

Limiter::~Limiter() = default;

Ticket Limiter::reserve(std::span<const policy::Limit> tool_limits, std::span<const policy::Limit> rule_limits,
                        const Client& client) {
  if (tool_limits.empty() && rule_limits.empty()) return {};
  Ticket ticket(*this, std::make_unique<Reservation>());
  Reservation& reservation = *ticket.reservation_;

  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();  // Under the lock, so that no window sees time go back.
  reservation.arrival = arrivals_++;
  for (const bool of_rule : {false, true}) {
    for (const policy::Limit& limit : of_rule ? rule_limits : tool_limits) {
      const Terms terms{limit.kind, limit.per, of_rule, limit.count, limit.period};
      Counter* counter = counters_->find(limit, client, now);
      if (counter == nullptr) {
        reservation.refuse({Obstacle::Kind::too_many_clients, terms});
        return ticket;
      }
      reservation.add_claim(terms, *counter);
    }
  }
  reservation.decide(now);
  return ticket;
}

void Limiter::when_ready(Reservation& reservation, std::function<void()> wake) {
  {
    const std::lock_guard lock(mutex_);
    if (reservation.state == Ticket::State::queued) {
      reservation.wake.swap(wake);
      return;
    }
  }
  wake();
}

void Limiter::give_up(Reservation& reservation) {
  const std::lock_guard lock(mutex_);
  if (reservation.state != Ticket::State::queued) return;
  reservation.refuse({Obstacle::Kind::waited_too_long, reservation.waiting_on->terms});
  reservation.leave_queue();
}

void Limiter::finish(Reservation& reservation, bool refund) {
  std::unique_lock lock(mutex_);
  reservation.release(refund);
  const Wakes wakes = serve_queues(reservation);
  lock.unlock();
  for (const auto& wake : wakes) wake();
}

/// Runs in the same hold of the lock that freed the slots, so that no newcomer can take them. One that turns out to
/// wait for another limit too moves to that limit's queue, and holds up nobody here.
Limiter::Wakes Limiter::serve_queues(const Reservation& finished) {
  Wakes wakes;
  while (Reservation* next = next_in_line(finished)) {
    next->leave_queue();
    next->decide(clock_.now());
    if (next->state != Ticket::State::queued && next->wake) wakes.push_back(std::move(next->wake));
  }
  return wakes;
}

}  // namespace penstock::limits
