#include "proxy/pipeline/allowance.hpp"

#include <atomic>

namespace penstock::pipeline {
namespace {

std::atomic<std::size_t> in_use = 0;

}  // namespace

Allowance::~Allowance() {
  if (size_ > 0) in_use.fetch_sub(size_, std::memory_order_relaxed);
}

Status Allowance::cover(std::size_t size) {
  if (size <= size_) return {};
  const std::size_t more = size - size_;
  std::size_t used = in_use.load(std::memory_order_relaxed);
  do {
    if (more > process_limit - used) {
      return Error{.reason = Reason::overloaded,
                   .message = "too many bodies are being held or decoded at once; try again",
                   .retry_after = 1};
    }
  } while (!in_use.compare_exchange_weak(used, used + more, std::memory_order_relaxed));
  size_ = size;
  return {};
}

}  // namespace penstock::pipeline
