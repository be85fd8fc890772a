#include "proxy/audit/write/recent_lines.hpp"

#include <algorithm>
#include <vector>

#include "policy/base/text.hpp"

namespace penstock::audit {

void RecentLines::add(std::string lines, std::uint64_t last_seq) {
  const std::scoped_lock lock(mutex_);
  size_ += lines.size();
  slices_.push_back({std::make_shared<const std::string>(std::move(lines)), last_seq});
  for (; size_ > capacity && slices_.size() > 1; slices_.pop_front()) size_ -= slices_.front().lines->size();
}

std::string RecentLines::after(std::uint64_t seq) const {
  std::unique_lock lock(mutex_);
  if (slices_.empty() || seq > slices_.back().last_seq) seq = 0;
  const std::vector<Slice> wanted(std::ranges::upper_bound(slices_, seq, {}, &Slice::last_seq), slices_.cend());
  lock.unlock();

  std::string text;
  for (const Slice& slice : wanted) {
    std::string_view lines = *slice.lines;
    auto count = static_cast<std::uint64_t>(text.empty() ? std::ranges::count(lines, '\n') : 0);
    for (; count > slice.last_seq - seq; --count) take_until(lines, '\n');
    text += lines;
  }
  return text;
}

}  // namespace penstock::audit
