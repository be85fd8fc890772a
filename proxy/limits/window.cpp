#include "proxy/limits/window.hpp"

#include <algorithm>

namespace penstock::limits {

Duration Window::wait(std::uint64_t limit, Duration period, Instant now) {
  expire(now - period);
  if (total_ < limit) return Duration::zero();
  std::uint64_t left = total_;
  for (const Bucket& bucket : buckets_) {
    left -= bucket.count;
    if (left < limit) return bucket.latest + period - now;
  }
  return period;  // The limit is 0.
}

void Window::add(std::uint64_t limit, Duration period, Instant now) {
  ++total_;
  if (!buckets_.empty() && (now <= open_until_ || now == buckets_.back().latest)) {
    buckets_.back() = {now, buckets_.back().count + 1};
    return;
  }
  buckets_.push_back({now, 1});
  open_until_ = limit <= resolution ? now : now + period / static_cast<Duration::rep>(resolution);
}

void Window::remove(Instant added) {
  if (added <= expired_until_) return;
  const auto bucket = std::ranges::lower_bound(buckets_, added, {}, &Bucket::latest);
  --total_;
  if (--bucket->count > 0) return;
  if (bucket + 1 == buckets_.end()) open_until_ = Instant::min();
  buckets_.erase(bucket);
}

void Window::expire(Instant until) {
  auto kept = buckets_.begin();
  for (; kept != buckets_.end() && kept->latest <= until; ++kept) {
    total_ -= kept->count;
    expired_until_ = kept->latest;
  }
  buckets_.erase(buckets_.begin(), kept);
}

}  // namespace penstock::limits
