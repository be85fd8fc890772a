#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

namespace penstock::audit {

/// The last lines of a log, for readers that have no file to follow. One that falls behind misses some, and delays
/// nobody. Safe on any thread.
class RecentLines {
 public:
  static constexpr std::size_t capacity = std::size_t{4} << 20U;

  /// Whole lines, the last of which has this `seq`.
  void add(std::string lines, std::uint64_t last_seq);
  /// Those after `seq`. A `seq` that is yet to come belongs to an earlier chain, and gets them all.
  std::string after(std::uint64_t seq) const;

 private:
  struct Slice {
    std::shared_ptr<const std::string> lines;
    std::uint64_t last_seq;
  };

  mutable std::mutex mutex_;
  std::deque<Slice> slices_;
  std::size_t size_ = 0;
};

}  // namespace penstock::audit
