#include "proxy/net/os_signals.hpp"

#include <csignal>

#include <boost/asio/signal_set.hpp>

#include "proxy/net/handover.hpp"
#include "proxy/net/loop_core.hpp"

namespace penstock::net {
namespace {

Task<> receive(std::unique_ptr<boost::asio::signal_set> set, std::span<const int> signals,
               std::function<void(int)> take) {
  // Without Asio's handler, a signal would end the process.
  const std::unique_ptr<std::span<const int>, decltype([](auto* all) { set_blocked(*all, true); })> unblocked(&signals);
  for (set_blocked(signals, false);;) {
    Handover<int> arrival;
    set->async_wait(
        [send = arrival.sender()](const boost::system::error_code& /*error*/, int signal) { send(signal); });
    const int signal = co_await arrival.value();
    take(signal);
  }
}

}  // namespace

void set_blocked(std::span<const int> signals, bool blocked) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  ::pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, nullptr);
}

Task<> receive_signals(std::span<const int> signals, std::function<void(int)> take) {
  auto set = std::make_unique<boost::asio::signal_set>(Loop::current().core().io);
  for (const int signal : signals) set->add(signal);
  return receive(std::move(set), signals, std::move(take));
}

}  // namespace penstock::net
