#include "proxy/limits/window.hpp"

#include <algorithm>

namespace penstock::limits {

Duration Window::wait(std::uint64_t limit, Duration period, Instant now, std::uint64_t amount) {
  expire(now - period);
  if (total_ + amount <= limit) return Duration::zero();
  std::uint64_t left = total_;
  for (const Bucket& bucket : buckets_) {
    left -= bucket.count;
    if (left + amount <= limit) return bucket.latest + period - now;
  }
  return period;
}

void Window::add(std::uint64_t limit, Duration period, Instant now, std::uint64_t amount) {
  total_ += amount;
  if (!buckets_.empty() && (now <= open_until_ || now == buckets_.back().latest)) {
    buckets_.back() = {now, buckets_.back().count + amount};
    return;
  }
  buckets_.push_back({now, amount});
  open_until_ = limit <= resolution ? now : now + period / static_cast<Duration::rep>(resolution);
}

void Window::remove(Instant added, std::uint64_t amount) {
  if (added <= expired_until_) return;
  const auto bucket = std::ranges::lower_bound(buckets_, added, {}, &Bucket::latest);
  total_ -= amount;
  bucket->count -= amount;
  if (bucket->count > 0) return;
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
