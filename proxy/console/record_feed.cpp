#include "proxy/console/record_feed.hpp"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/entry.hpp"

namespace penstock::console {
namespace {

constexpr Duration time_to_open = std::chrono::seconds(1);

std::string merged_by_time(const std::vector<std::string>& logs) {
  std::vector<std::string_view> rests(logs.begin(), logs.end());
  std::string merged;
  while (rests.size() > 1) {
    const auto first = std::ranges::min_element(rests, {}, reports::time_of);
    merged.append(take_until(*first, '\n')).push_back('\n');
    if (first->empty()) rests.erase(first);
  }
  if (!rests.empty()) merged += rests.front();
  return merged;
}

}  // namespace

void RecordFeed::ask() {
  for (const boost::json::value& replica : link_.replicas) {
    const std::string instance(text_in(replica, "instance"));
    Cursor& cursor = cursors_[instance];
    if (std::exchange(cursor.is_busy, true)) continue;
    cursor.asked = system_clock().now();
    if (!opening_ends_) opening_ends_ = cursor.asked + time_to_open;
    tasks_.add(fetch(instance));
  }
}

// Even the proxy itself is asked by its instance id, since after an upgrade its address leads to another process.
net::Task<> RecordFeed::fetch(std::string instance) {
  net::Task<Result<std::string>> calling =
      link_.call({"GET", fmt::format("/v1/records/{}", cursors_[instance].seq), "", instance});
  Result<std::string> lines = co_await calling;
  Cursor& cursor = cursors_[instance];
  cursor.is_busy = false;
  if (!lines || !lines->ends_with('\n')) co_return;
  const std::string_view last = std::string_view(*lines).substr(lines->rfind('\n', lines->size() - 2) + 1);
  cursor.seq = reports::seq_of(last).value_or(cursor.seq);
  arrived_.push_back(std::move(*lines));
}

std::string RecordFeed::take() {
  const bool is_opening = opening_ends_ && system_clock().now() < *opening_ends_;
  const auto is_awaited = [](const auto& entry) { return entry.second.is_busy && entry.second.seq == 0; };
  if (is_opening && std::ranges::any_of(cursors_.items, is_awaited)) return {};
  return merged_by_time(std::exchange(arrived_, {}));
}

}  // namespace penstock::console
