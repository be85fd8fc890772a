#pragma once

#include <atomic>

#include "policy/base/clock.hpp"

namespace penstock::testing {

/// Stands still until a test advances it.
class ManualClock final : public Clock {
 public:
  Instant now() const override { return start_ + elapsed_.load(); }
  WallTime wall_time() const override { return wall_start_ + elapsed_.load(); }
  void advance(Duration by) { elapsed_ = elapsed_.load() + by; }

 private:
  Instant start_ = system_clock().now();
  WallTime wall_start_ = system_clock().wall_time();
  std::atomic<Duration> elapsed_{};
};

}  // namespace penstock::testing
