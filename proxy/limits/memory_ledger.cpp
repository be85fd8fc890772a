#include "proxy/limits/memory_ledger.hpp"

namespace penstock::limits {

net::Task<Status> MemoryLedger::take(std::vector<Draw*> draws, const Client& client) {
  co_return take_now(draws, client);
}

Status MemoryLedger::take_now(const std::vector<Draw*>& draws, const Client& client) {
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  const Draw* worst = nullptr;
  Duration longest{};
  for (const Draw* draw : draws) {
    Counter* counter = counters_.find(*draw->limit, client, now);
    if (counter == nullptr) return draw->refusal(Obstacle::Kind::too_many_clients, {});
    const Duration wait = counter->window.wait(draw->limit->count, draw->limit->period, now, draw->least);
    if (wait <= longest) continue;
    longest = wait;
    worst = draw;
  }
  if (worst != nullptr) return worst->refusal(Obstacle::Kind::used_up, longest);

  for (Draw* draw : draws) {
    const policy::Limit& limit = *draw->limit;
    Window& window = counters_.find(limit, client, now)->window;
    const Instant spent_by = now + draw->life();
    draw->taken = std::min(draw->most, limit.count - window.total());
    draw->receipt = spent_by.time_since_epoch().count();
    if (draw->taken > 0) window.add(limit.count, limit.period, spent_by, draw->taken);
  }
  return {};
}

net::Task<Result<std::uint64_t>> MemoryLedger::used(const policy::Limit& limit, const Client& client) {
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  Counter* counter = counters_.find(limit, client, now);
  co_return counter != nullptr ? counter->window.total_at(limit.period, now) : limit.count;
}

void MemoryLedger::give_back(const Draw& draw, const Client& client, std::uint64_t amount) {
  const Instant added{Duration(draw.receipt)};
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  // Past its period, the client's counter may have been forgotten.
  if (added + draw.limit->period > now) counters_.find(*draw.limit, client, now)->window.remove(added, amount);
}

void MemoryLedger::charge(const Draw& draw, const Client& client, std::uint64_t amount) {
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  if (Counter* counter = counters_.find(*draw.limit, client, now))
    counter->window.add(draw.limit->count, draw.limit->period, now, amount);
}

}  // namespace penstock::limits
