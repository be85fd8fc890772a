#include "proxy/limits/counter_table.hpp"

#include <algorithm>

namespace penstock::limits {
namespace {

// A sweep visits every client, so a flood of new ones must not cause one each.
constexpr std::chrono::seconds sweep_interval{1};
constexpr std::chrono::minutes key_sweep_interval{1};

bool is_idle(const Counter& counter, Duration period, Instant now) {
  return counter.claims == 0 && counter.window.is_empty(period, now);
}

}  // namespace

CounterTable::Entry& CounterTable::entry_for(const policy::Limit& limit, Instant now) {
  if (const auto known = entries_.find(limit.key); known != entries_.end()) return known->second;
  if (now >= next_sweep_) {
    next_sweep_ = now + key_sweep_interval;
    std::erase_if(entries_, [now](const auto& item) {
      const Entry& entry = item.second;
      return is_idle(entry.whole_tool, entry.period, now) && std::ranges::all_of(entry.clients, [&](const auto& each) {
               return is_idle(each.second, entry.period, now);
             });
    });
  }
  return entries_[limit.key];
}

Counter* CounterTable::find(const policy::Limit& limit, const Client& client, Instant now) {
  Entry& entry = entry_for(limit, now);
  entry.period = limit.period;
  if (limit.per == policy::Limit::Per::tool) return &entry.whole_tool;
  if (const auto known = entry.clients.find(client); known != entry.clients.end()) return &known->second;

  if (now >= entry.next_sweep) {
    entry.next_sweep = now + sweep_interval;
    std::erase_if(entry.clients, [&](const auto& item) { return is_idle(item.second, limit.period, now); });
  }
  return entry.clients.size() < max_clients_ ? &entry.clients[client] : nullptr;
}

}  // namespace penstock::limits
