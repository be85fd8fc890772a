#include "proxy/upstream/idle_connections.hpp"

#include "proxy/net/loop.hpp"

namespace penstock::upstream {

net::Task<> IdleConnections::close_on_input(Entry& entry) {
  co_await entry.connection.stream->fill();
  entry.connection.stream.reset();
}

void IdleConnections::put(const std::string& key, Connection connection) {
  if (count_ >= capacity) return;
  auto entry = std::make_unique<Entry>(Entry{std::move(connection), net::Loop::current().now()});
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
