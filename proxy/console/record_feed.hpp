#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "proxy/console/bounded_map.hpp"
#include "proxy/console/proxy_link.hpp"
#include "proxy/net/task_group.hpp"

namespace penstock::console {

/// Brings the new records of a `serve` and of the other replicas in its fleet. A slow replica holds up no other.
class RecordFeed {
 public:
  explicit RecordFeed(const ProxyLink& link) : link_(link) {}

  /// Asks each replica that is not being asked already.
  void ask();
  /// The lines that have come, merged by time.
  std::string take();

 private:
  struct Cursor {
    Instant rank() const { return asked; }

    std::uint64_t seq = 0;
    Instant asked;
    bool is_busy = false;
  };

  net::Task<> fetch(std::string instance);

  const ProxyLink& link_;
  BoundedMap<Cursor, 1024> cursors_;  // By instance. One that leaves the list may come back with the store.
  std::vector<std::string> arrived_;
  /// The first answers are long and overlap in time, so they wait for each other until then.
  std::optional<Instant> opening_ends_;
  net::TaskGroup tasks_;
};

}  // namespace penstock::console
