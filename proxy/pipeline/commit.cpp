#include "proxy/pipeline/commit.hpp"

#include <mutex>

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

constexpr Duration time_for_a_stalled_disk = std::chrono::seconds(30);

/// Shared with the log's thread, which outlives the worker's loop.
struct Receipt {
  std::mutex mutex;
  net::Loop* loop = &net::Loop::current();  // Under the mutex. Null once nobody waits.
  net::Signal arrived;
  bool on_disk = false;
};

struct Waiting {
  ~Waiting() {
    const std::scoped_lock lock(receipt->mutex);
    receipt->loop = nullptr;
  }

  std::shared_ptr<Receipt> receipt = std::make_shared<Receipt>();
};

audit::Committed deliver_to(const std::shared_ptr<Receipt>& receipt) {
  return [receipt](bool on_disk) {
    const std::scoped_lock lock(receipt->mutex);
    if (receipt->loop == nullptr) return;
    receipt->loop->post([receipt, on_disk] {
      receipt->on_disk = on_disk;
      receipt->arrived.notify();
    });
  };
}

net::Task<> arrival_of(Receipt& receipt) { co_await receipt.arrived.wait(); }

}  // namespace

net::Task<bool> commit(audit::Log& log) {
  const Waiting waiting;
  log.commit(deliver_to(waiting.receipt));
  net::Task<> arrival = arrival_of(*waiting.receipt);
  net::Task<> timeout = net::sleep_for(time_for_a_stalled_disk);
  co_await net::first_of(arrival, timeout);
  co_return waiting.receipt->on_disk;
}

}  // namespace penstock::pipeline
