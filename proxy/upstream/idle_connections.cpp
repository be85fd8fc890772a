#include "proxy/upstream/idle_connections.hpp"

#include <algorithm>
#include <map>

#include "proxy/net/loop.hpp"

namespace penstock::upstream {

net::Task<> IdleConnections::close_on_input(Entry& entry) {
  co_await entry.connection.stream->fill();
  entry.connection.stream.reset();
}

bool IdleConnections::make_room_for(std::string_view tool) {
  using Group = std::vector<std::unique_ptr<Entry>>;
  struct Held {
    std::size_t count = 0;
    Group* oldest = nullptr;
  };
  std::map<std::string_view, Held> by_tool;
  for (auto& [key, group] : entries_) {
    if (group.empty()) continue;
    Held& held = by_tool[group.front()->tool];
    held.count += group.size();
    if (held.oldest == nullptr || group.front()->since < held.oldest->front()->since) held.oldest = &group;
  }
  const Held most = std::ranges::max_element(by_tool, {}, [](const auto& each) { return each.second.count; })->second;
  if (most.count <= by_tool[tool].count + 1) return false;
  most.oldest->erase(most.oldest->begin());
  --count_;
  return true;
}

void IdleConnections::put(const std::string& key, std::string_view tool, Connection connection) {
  if (count_ >= capacity && !make_room_for(tool)) return;
  auto entry = std::make_unique<Entry>(Entry{std::move(connection), std::string(tool), net::Loop::current().now()});
  entry->watching = close_on_input(*entry);
  entries_[key].push_back(std::move(entry));
  ++count_;
  no_longer_empty_.notify();
}

std::optional<Connection> IdleConnections::take(const std::string& key, const Target& target,
                                                const AddressCheck& check) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  auto& entries = found->second;
  for (auto place = entries.end(); place != entries.begin();) {
    Entry& entry = **--place;
    if (entry.connection.stream && !check.check(target, entry.connection.address)) continue;
    Connection connection = std::move(entry.connection);
    place = entries.erase(place);
    --count_;
    if (connection.stream) return connection;
  }
  return std::nullopt;
}

net::Task<> IdleConnections::sweep() {
  for (;;) {
    if (entries_.empty()) co_await no_longer_empty_.wait();
    co_await net::sleep_for(sweep_interval);
    const Instant oldest = net::Loop::current().now() - max_idle;
    const auto is_spent = [oldest](const auto& entry) { return !entry->connection.stream || entry->since <= oldest; };
    for (auto& [key, entries] : entries_) count_ -= std::erase_if(entries, is_spent);
    std::erase_if(entries_, [](const auto& group) { return group.second.empty(); });
  }
}

}  // namespace penstock::upstream
