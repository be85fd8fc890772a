#include "proxy/limits/limiter.hpp"

#include "proxy/limits/account.hpp"
#include "proxy/limits/counter_table.hpp"
#include "proxy/limits/memory_ledger.hpp"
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

Limiter::Limiter(const Clock& clock)
    : clock_(clock),
      own_ledger_(std::make_unique<MemoryLedger>(clock, max_clients)),
      counters_(std::make_unique<CounterTable>(max_clients)) {}

Limiter::~Limiter() = default;

Ticket Limiter::reserve(std::span<const policy::Limit> tool_limits, std::span<const policy::Limit> rule_limits,
                        const Client& client) {
  const auto elsewhere = [this](const policy::Limit& limit) { return is_in_ledger(limit); };
  if (std::ranges::all_of(tool_limits, elsewhere) && std::ranges::all_of(rule_limits, elsewhere)) return {};
  Ticket ticket(*this, std::make_unique<Reservation>());
  Reservation& reservation = *ticket.reservation_;

  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();  // Under the lock, so that no window sees time go back.
  reservation.arrival = arrivals_++;
  for (const bool of_rule : {false, true}) {
    for (const policy::Limit& limit : of_rule ? rule_limits : tool_limits) {
      if (is_in_ledger(limit)) continue;
      const Terms terms = Terms::of(limit, of_rule);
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

std::unique_ptr<Account> Limiter::account_for(std::span<const policy::Limit> tool_limits,
                                              std::span<const policy::Limit> rule_limits, const Client& client) {
  std::unique_ptr<Account> account;
  for (const bool of_rule : {false, true}) {
    for (const policy::Limit& limit : of_rule ? rule_limits : tool_limits) {
      if (!is_in_ledger(limit) || limit.is_for_models()) continue;
      if (!account) account = std::make_unique<Account>(*ledger_, clock_, client);
      account->add(limit, of_rule);
    }
  }
  return account;
}

net::Task<Result<std::uint64_t>> Limiter::left(const policy::Limit& limit, const Client& client) {
  Result<std::uint64_t> used = limit.count;
  if (is_in_ledger(limit)) {
    used = co_await ledger_->used(limit, client);
  } else {
    const std::lock_guard lock(mutex_);
    const Instant now = clock_.now();
    if (Counter* counter = counters_->find(limit, client, now)) {
      const bool is_concurrent = limit.kind == policy::Limit::Kind::concurrent;
      used = is_concurrent ? counter->running : counter->window.total_at(limit.period, now);
    }
  }
  if (!used) co_return used.error();
  co_return limit.count - std::min(*used, limit.count);
}

bool Limiter::is_in_ledger(const policy::Limit& limit) const {
  if (limit.kind == policy::Limit::Kind::requests) return ledger_->is_shared(limit);
  return limit.kind != policy::Limit::Kind::concurrent;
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
