#include "policy/base/clock.hpp"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <mutex>

namespace penstock {
namespace {

Duration read(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Counts the time that the machine was away, since grants and tokens expire meanwhile. CLOCK_BOOTTIME counts a
/// suspension. A virtual machine that was paused knows of it only when its wall clock is set forward.
class SystemClock final : public Clock {
 public:
  Instant now() const override {
    const Duration since_boot = read(CLOCK_BOOTTIME);
    if (is_a_step(read(CLOCK_REALTIME_COARSE) - since_boot - wall_offset_.load())) note_step();
    return Instant(since_boot + stepped_.load());
  }

  WallTime wall_time() const override { return std::chrono::system_clock::now(); }

 private:
  static bool is_a_step(Duration change) { return std::chrono::abs(change) > std::chrono::seconds(2); }
  static Duration read_wall_offset() { return read(CLOCK_REALTIME) - read(CLOCK_BOOTTIME); }

  void note_step() const {
    const std::scoped_lock lock(mutex_);
    const Duration offset = read_wall_offset();
    const Duration change = offset - wall_offset_.load();
    if (!is_a_step(change)) return;
    stepped_ = stepped_.load() + std::max(change, Duration::zero());
    wall_offset_ = offset;
  }

  mutable std::mutex mutex_;
  mutable std::atomic<Duration> wall_offset_ = read_wall_offset();
  mutable std::atomic<Duration> stepped_{};  // The sum of the wall clock's steps forward.
};

}  // namespace

const Clock& system_clock() {
  static const SystemClock clock;
  return clock;
}

}  // namespace penstock
