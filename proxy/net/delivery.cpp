#include "proxy/net/delivery.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "proxy/net/deadline.hpp"

namespace penstock::net {

int unacknowledged(int socket) {
  int bytes = 0;
  return ::ioctl(socket, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

Task<> delivery(const Wire& wire) {
  // No event tells of an acknowledgement.
  while (unacknowledged(wire.descriptor()) > 0 && wire.peer_state() != PeerState::gone)
    co_await sleep_for(std::chrono::seconds(1));
}

}  // namespace penstock::net
