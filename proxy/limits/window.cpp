#include "proxy/limits/window.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"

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
  if (bucket == buckets_.end()) return;  // A window that was read back does not know what has expired.
  amount = std::min(amount, bucket->count);
  total_ -= amount;
  bucket->count -= amount;
  if (bucket->count > 0) return;
  if (bucket + 1 == buckets_.end()) open_until_ = Instant::min();
  buckets_.erase(bucket);
}

std::string Window::to_string() const {
  const auto number = [](Instant time) {
    return std::chrono::nanoseconds(std::max(time, Instant()) - Instant()).count();
  };
  std::string line = std::to_string(number(open_until_));
  for (const Bucket& bucket : buckets_) line += fmt::format(" {} {}", number(bucket.latest), bucket.count);
  return line;
}

std::optional<Window> Window::parse(std::string_view line, Instant horizon) {
  const auto take_time = [&]() -> std::optional<Instant> {
    const std::optional<std::uint64_t> number = parse_unsigned(take_until(line, ' '));
    if (!number || *number > INT64_MAX) return std::nullopt;
    return Instant(std::chrono::nanoseconds(*number));
  };
  const std::optional<Instant> open_until = take_time();
  if (!open_until) return std::nullopt;
  Window window;
  window.open_until_ = *open_until;
  while (!line.empty()) {
    const std::optional<Instant> latest = take_time();
    const std::optional<std::uint64_t> count = parse_unsigned(take_until(line, ' '));
    if (!latest || !count || *latest < window.latest()) return std::nullopt;
    if (*latest > horizon) window.open_until_ = horizon;
    window.buckets_.push_back({std::min(*latest, horizon), *count});
    window.total_ += *count;
  }
  return window;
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
