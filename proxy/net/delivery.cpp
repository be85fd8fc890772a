#include "proxy/net/delivery.hpp"

#include <algorithm>

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "proxy/net/deadline.hpp"

namespace penstock::net {
namespace {

/// `poll` shows a reset only until some call has reported it.
bool is_closed(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || info.tcpi_state == TCP_CLOSE;
}

}  // namespace

int unacknowledged(int socket) {
  int bytes = 0;
  return ::ioctl(socket, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

Progress progress_of(const Wire& wire) {
  const auto queued = static_cast<std::uint64_t>(unacknowledged(wire.descriptor()));
  return queued == 0 || is_closed(wire.descriptor()) ? Progress() : wire.traffic() - queued;
}

Task<> delivery(const Wire& wire) {
  // No event tells of an acknowledgement.
  Duration pause = std::chrono::milliseconds(1);
  while (progress_of(wire)) {
    co_await sleep_for(pause);
    pause = std::min<Duration>(2 * pause, std::chrono::seconds(1));
  }
}

}  // namespace penstock::net
