#include "proxy/limits/counter_table.hpp"

namespace penstock::limits {
namespace {

// A sweep visits every client, so a flood of new ones must not cause one each.
constexpr std::chrono::seconds sweep_interval{1};

}  // namespace

Counter* CounterTable::find(const policy::Limit& limit, const Client& client, Instant now) {
  Entry& entry = entries_[limit.key];
  if (limit.per == policy::Limit::Per::tool) return &entry.whole_tool;
  if (const auto known = entry.clients.find(client); known != entry.clients.end()) return &known->second;

  if (now >= entry.next_sweep) {
    entry.next_sweep = now + sweep_interval;
    std::erase_if(entry.clients, [&](const auto& item) {
      return item.second.claims == 0 && item.second.window.is_empty(limit.period, now);
    });
  }
  return entry.clients.size() < max_clients_ ? &entry.clients[client] : nullptr;
}

}  // namespace penstock::limits
