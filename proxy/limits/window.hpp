#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/clock.hpp"

namespace penstock::limits {

/// The requests or bytes of the last period. Not thread-safe, and time must not go back.
///
/// A limit of up to `resolution` is exact. Above that, requests within 1/resolution of the period share a bucket and
/// count until the latest of them expires: memory is bounded, and any error is on the side of refusing.
class Window {
 public:
  static constexpr std::uint64_t resolution = 64;

  /// How long until this much more fits; the period if it never will; zero if it does now.
  Duration wait(std::uint64_t limit, Duration period, Instant now, std::uint64_t amount = 1);
  void add(std::uint64_t limit, Duration period, Instant now, std::uint64_t amount = 1);
  /// Takes back what was added at that time, unless it has expired.
  void remove(Instant added, std::uint64_t amount = 1);

  /// What still counts at that time.
  std::uint64_t total_at(Duration period, Instant now) {
    expire(now - period);
    return total_;
  }
  /// As of the last `wait`.
  std::uint64_t total() const { return total_; }
  bool is_empty(Duration period, Instant now) const {
    return buckets_.empty() || buckets_.back().latest + period <= now;
  }

  /// When the last bucket was added to.
  Instant latest() const { return buckets_.empty() ? Instant::min() : buckets_.back().latest; }

  /// One line of numbers: when the last bucket closes, then each bucket's time and count. Times are in nanoseconds.
  std::string to_string() const;
  /// Times past `horizon` become that, as the clock may have been set back.
  static std::optional<Window> parse(std::string_view line, Instant horizon);

 private:
  struct Bucket {
    Instant latest;
    std::uint64_t count;
  };

  void expire(Instant until);

  std::vector<Bucket> buckets_;  // Oldest first.
  std::uint64_t total_ = 0;
  Instant open_until_ = Instant::min();  // The last bucket takes requests up to this time.
  Instant expired_until_ = Instant::min();
};

}  // namespace penstock::limits
