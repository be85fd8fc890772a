#include "proxy/pipeline/relay/send_queue.hpp"

#include <utility>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "proxy/net/delivery.hpp"

namespace penstock::pipeline {

void SendQueue::note_spliced(std::size_t size) {
  constexpr int deep = 4 << 20;
  spliced_ += size;
  if (is_deep_ || spliced_ < bulk || !memory_.add_if_plentiful(deep)) return;
  is_deep_ = true;
  ::setsockopt(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &deep, sizeof deep);
}

bool SendQueue::has_moved() {
  const int now = is_deep_ ? net::unacknowledged(socket_) : 0;
  return std::exchange(last_size_, now) != now;
}

}  // namespace penstock::pipeline
