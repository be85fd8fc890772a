#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>

#include "proxy/net/handover.hpp"

namespace penstock::net {

/// Work on more bytes than this could hold a worker for over a millisecond.
inline constexpr std::size_t max_inline_work = 32 * 1024;

/// Queues a job for the process's two job threads. Lanes take turns there. A job that is gone by its turn is skipped.
void queue_job(const std::weak_ptr<const std::function<void()>>& job);

/// Runs work that cannot yield, such as parsing `size` bytes, away from the worker unless it is small. If the task is
/// cancelled the work may go on, so it must own all that it reads.
template <class Work, class Outcome = std::invoke_result_t<Work&>>
Task<Outcome> offload(std::size_t size, Work work) {
  if (size <= max_inline_work) co_return work();
  Handover<Outcome> outcome;
  const auto job = std::make_shared<const std::function<void()>>(
      [work = std::move(work), send = outcome.sender()]() mutable { send(work()); });
  queue_job(job);
  co_return co_await outcome.value();
}

}  // namespace penstock::net
