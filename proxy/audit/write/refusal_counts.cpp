#include "proxy/audit/write/refusal_counts.hpp"

#include <fmt/format.h>

#include "policy/base/encoding.hpp"

namespace penstock::audit {
namespace {

constexpr std::size_t max_clients = 16384;
constexpr std::size_t max_counts_a_level = 3;
constexpr std::size_t max_shared_size = 1024;

constexpr Duration cost_of(std::size_t bytes) {
  return std::chrono::microseconds(bytes * 1'000'000 / RefusalCounts::bytes_a_second);
}

/// From "event" on.
std::string shared_members(const Record& record) {
  std::string members;
  append_members(members, record, {});
  return members.substr(members.find(','));
}

}  // namespace

RefusalCounts::Count& RefusalCounts::count_for(Client& client, Record record) {
  record.id = record.client = {};
  record.bytes_up = record.bytes_down = std::nullopt;
  record.duration.reset();
  Record to_host = record;
  to_host.path = to_host.message = to_host.extra = {};
  for (std::size_t level = 0; level < 2; ++level) {
    std::map<std::string, Count>& counts = client.levels[level];
    const std::string shared = shared_members(level == 0 ? record : to_host);
    const bool has_room = counts.size() < max_counts_a_level && shared.size() <= max_shared_size + record.labels.size();
    if (has_room || counts.contains(shared)) return counts[shared];
  }
  return client.levels.back()[shared_members({.event = record.event,
                                              .tool = record.tool,
                                              .grant = record.grant,
                                              .labels = record.labels,
                                              .decision = record.decision,
                                              .reason = record.reason,
                                              .policy = record.policy})];
}

RefusalCounts::Client& RefusalCounts::client_named(std::string_view name) {
  if (const auto known = clients_.find(name); known != clients_.end()) return known->second;
  return clients_[clients_.size() < max_clients ? std::string(name) : ""];
}

// A record that finds no room is charged too, so a loop stays in one record a second for as long as it lasts.
bool RefusalCounts::take_from(Client& client, std::size_t size, Instant now) {
  const Instant due = std::max(client.paid_until, now) + cost_of(size), most = now + cost_of(burst);
  client.paid_until = std::min(due, most);
  return due <= most;
}

void RefusalCounts::charge(std::string_view client, std::size_t size, Instant now) {
  const std::scoped_lock lock(mutex_);
  take_from(client_named(client), size, now);
}

bool RefusalCounts::absorb(std::string_view client, const Record& record, std::size_t size, Instant now) {
  const std::scoped_lock lock(mutex_);
  Client& counted = client_named(client);
  if (take_from(counted, size, now)) return false;

  Count& count = count_for(counted, record);
  if (count.records++ == 0) {
    count.id = record.id;
    count.client = record.client;
  }
  count.bytes_up += record.bytes_up.value_or(0);
  count.bytes_down += record.bytes_down.value_or(0);
  return true;
}

bool RefusalCounts::is_counting(std::string_view client, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto entry = clients_.find(client);
  return entry != clients_.end() && entry->second.paid_until > now + cost_of(burst / 2);
}

std::vector<std::string> RefusalCounts::take(Instant now, WallTime time) {
  std::vector<std::string> records;
  const std::scoped_lock lock(mutex_);
  for (auto& [name, client] : clients_) {
    for (std::map<std::string, Count>& counts : client.levels) {
      for (const auto& [shared, count] : std::exchange(counts, {})) {
        std::string& members = records.emplace_back(
            fmt::format(R"("time":"{}"{},"id":"{}","client":)", format_time(time), shared, count.id));
        append_json_string(members, count.client);
        members += fmt::format(R"(,"bytes_up":{},"bytes_down":{},"duration_ms":0.000,"count":{})", count.bytes_up,
                               count.bytes_down, count.records);
      }
    }
  }
  std::erase_if(clients_, [now](const auto& entry) { return entry.second.paid_until <= now; });
  return records;
}

}  // namespace penstock::audit
