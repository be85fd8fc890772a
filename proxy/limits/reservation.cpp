#include "proxy/limits/reservation.hpp"

#include "proxy/limits/limiter.hpp"

namespace penstock::limits {

void Reservation::add_claim(const Terms& terms, Counter& counter) {
  ++counter.claims;
  claims.push_back({terms, &counter});
}

void Reservation::decide(Instant now) {
  Obstacle longest{};
  const Claim* busy = nullptr;
  for (const Claim& claim : claims) {
    if (claim.is_concurrent()) {
      const auto& queue = claim.counter->queue;
      const bool others_first = !queue.empty() && queue.begin()->first < arrival;
      if (others_first || !claim.has_free_slot()) busy = &claim;
    } else if (const Duration wait = claim.counter->window.wait(claim.terms.count, claim.terms.period, now);
               wait > longest.wait) {
      longest = {Obstacle::Kind::used_up, claim.terms, wait};
    }
  }

  if (longest.wait > Duration::zero()) {
    refuse(longest);
  } else if (busy == nullptr) {
    for (const Claim& claim : claims) {
      if (claim.is_concurrent()) {
        ++claim.counter->running;
      } else {
        claim.counter->window.add(claim.terms.count, claim.terms.period, now);
      }
    }
    granted_at = now;
    state.store(Ticket::State::granted, std::memory_order_release);
  } else if (busy->counter->queue.size() >= Limiter::max_queued) {
    refuse({Obstacle::Kind::queue_full, busy->terms});
  } else {
    busy->counter->queue.emplace(arrival, this);
    waiting_on = busy;
  }
}

void Reservation::refuse(const Obstacle& cause) {
  obstacle = cause;
  state.store(Ticket::State::refused, std::memory_order_release);
}

void Reservation::leave_queue() {
  waiting_on->counter->queue.erase(arrival);
  waiting_on = nullptr;
}

void Reservation::release(bool refund) {
  if (waiting_on != nullptr) leave_queue();
  const bool granted = state == Ticket::State::granted;
  for (const Claim& claim : claims) {
    --claim.counter->claims;
    if (!granted) continue;
    if (claim.is_concurrent()) {
      --claim.counter->running;
    } else if (refund) {
      claim.counter->window.remove(granted_at);
    }
  }
}

}  // namespace penstock::limits
