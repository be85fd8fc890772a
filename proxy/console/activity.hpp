#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/base/json.hpp"
#include "proxy/audit/read/entry.hpp"
#include "proxy/console/bounded_map.hpp"

namespace penstock::console {

/// What one sandbox's records add up to, in a fixed space. Its chart's buckets widen as its life grows longer.
class Activity {
 public:
  void add(const reports::Entry& entry, WallTime time);
  /// Adds `totals`, `series` and `hosts`. With `now`, the series runs on to it.
  void describe(boost::json::object& sandbox, std::optional<WallTime> now) const;
  WallTime rank() const { return last_; }

  std::string tool;
  std::string grant;
  boost::json::object labels;

 private:
  struct Sums {
    std::uint64_t requests = 0, refused = 0, bytes = 0, tokens = 0;

    void operator+=(const Sums& more);
    std::uint64_t rank() const { return requests; }
  };
  struct Series {
    /// The bucket for that time, after widening them all if it lies beyond the last.
    Sums& at(WallTime time);

    std::array<Sums, 60> buckets{};
    std::size_t used = 0;
    WallTime start;
    std::chrono::milliseconds step{1000};
  };

  Sums totals_;
  std::uint64_t bytes_up_ = 0;
  double cost_ = 0;
  Series series_;
  BoundedMap<Sums, 128> hosts_;
  WallTime last_;
};

}  // namespace penstock::console
