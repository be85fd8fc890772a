#include "proxy/sandbox/last_bytes.hpp"

#include <thread>
#include <utility>

#include <fmt/format.h>

#include "proxy/sandbox/signals.hpp"

namespace penstock::sandbox {
namespace {

using net::longest_stall;

constexpr std::chrono::seconds time_to_finish(1);

/// 0 if there is none. One that is ignored, as under nohup, is still queued while it is blocked.
int take_ending_signal() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action{};
    if (take_pending(signal) && ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      return signal;
  }
  return 0;
}

}  // namespace

LastBytes await_last_bytes(const Clock& clock, const std::function<net::LastClients()>& look,
                           const std::function<void(std::string_view)>& announce) {
  const Instant start = clock.now();
  Instant moved = start;
  net::Progress uploads;
  bool is_announced = false;
  for (net::LastClients clients = look(); clients.remain; clients = look()) {
    const Instant now = clock.now();
    if (std::exchange(uploads, clients.uploads) != clients.uploads) moved = now;
    if (!uploads && now - moved >= time_to_finish)
      return {"cut the connections that were still open after the command ended, with nothing left to send"};
    if (now - moved >= longest_stall)
      return {fmt::format("cut what the command sent last, since none of it moved for {} s", longest_stall.count())};
    if (uploads && now - start >= time_to_finish) {
      if (!std::exchange(is_announced, true)) announce("still delivering what the command sent last; Ctrl-C cuts it");
      if (const int signal = take_ending_signal()) return {"cut what the command sent last", signal};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(is_announced ? 10 : 1));
  }
  return {};
}

}  // namespace penstock::sandbox
