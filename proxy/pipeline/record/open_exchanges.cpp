#include "proxy/pipeline/record/open_exchanges.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {

void OpenExchanges::add(Entry& entry) {
  if (entry.is_linked()) return;
  entries_.push_back(entry);
  if (!watching_ || watching_->done()) watching_ = watch();
}

net::Task<> OpenExchanges::watch() {
  while (!entries_.empty()) {
    Entry& oldest = entries_.front();
    const Duration left = oldest.started_ + std::chrono::seconds(1) - net::Loop::current().now();
    if (left > Duration::zero()) {
      co_await net::sleep_for(left);
    } else {
      entries_.pop_front();
      oldest.has_lasted();
    }
  }
}

}  // namespace penstock::pipeline
