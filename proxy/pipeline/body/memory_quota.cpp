#include "proxy/pipeline/body/memory_quota.hpp"

#include <map>
#include <mutex>
#include <string>

namespace penstock::pipeline {
namespace {

struct Shares {
  std::mutex mutex;
  std::size_t total = 0;
  std::map<std::string, std::size_t, std::less<>> by_tool;  // Only tools that hold something.
};

Shares& shares() {
  static Shares all;
  return all;
}

}  // namespace

MemoryQuota::~MemoryQuota() {
  if (size_ == 0) return;
  Shares& all = shares();
  const std::lock_guard lock(all.mutex);
  all.total -= size_;
  const auto share = all.by_tool.find(tool_);
  share->second -= size_;
  if (share->second == 0) all.by_tool.erase(share);
}

Status MemoryQuota::cover(std::string_view tool, std::size_t size) {
  if (size <= size_) return {};
  const std::size_t more = size - size_;
  Shares& all = shares();
  const std::lock_guard lock(all.mutex);
  auto share = all.by_tool.find(tool);
  const std::size_t own = share == all.by_tool.end() ? 0 : share->second;
  if (own + more > (process_limit - (all.total - own)) / 4 * 3) {
    return Error{.reason = Reason::overloaded,
                 .message = "too many bodies are being held or decoded at once; try again",
                 .retry_after = 1};
  }
  if (own == 0) share = all.by_tool.emplace(tool, 0).first;
  share->second += more;
  all.total += more;
  tool_ = share->first;
  size_ = size;
  return {};
}

}  // namespace penstock::pipeline
