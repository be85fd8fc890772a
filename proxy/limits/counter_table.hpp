#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "policy/base/clock.hpp"
#include "policy/rules/limit.hpp"
#include "proxy/limits/client.hpp"
#include "proxy/limits/window.hpp"

namespace penstock::limits {

struct Reservation;

/// What has been used of one limit, by the whole tool or by one client.
struct Counter {
  Window window;                                // For all but `concurrent`.
  std::uint64_t running = 0;                    // For `concurrent`.
  std::map<std::uint64_t, Reservation*> queue;  // For `concurrent`, by order of arrival.
  std::size_t claims = 0;                       // The reservations that point here.
};

/// A counter for each limit key, or for each of its clients. Keys that hold nothing are forgotten as new ones come, so
/// reloads do not make it grow. Not thread-safe.
class CounterTable {
 public:
  explicit CounterTable(std::size_t max_clients) : max_clients_(max_clients) {}

  /// Null if the limit has no room for another client. A counter stays where it is while it has claims.
  Counter* find(const policy::Limit& limit, const Client& client, Instant now);

 private:
  struct Entry {
    Counter whole_tool;
    std::map<Client, Counter> clients;
    Duration period{};
    Instant next_sweep = Instant::min();
  };

  Entry& entry_for(const policy::Limit& limit, Instant now);

  std::size_t max_clients_;
  std::unordered_map<std::string, Entry> entries_;
  Instant next_sweep_ = Instant::min();
};

}  // namespace penstock::limits
