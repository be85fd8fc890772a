#include "proxy/pipeline/relay/send_queue.hpp"

#include <utility>

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace penstock::pipeline {

void SendQueue::note_spliced(std::size_t size) {
  constexpr int deep = 4 << 20;
  spliced_ += size;
  if (is_deep_ || spliced_ < bulk || !memory_.add_if_plentiful(deep)) return;
  is_deep_ = true;
  ::setsockopt(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &deep, sizeof deep);
}

bool SendQueue::has_moved() {
  const int now = is_deep_ ? size() : 0;
  return std::exchange(last_size_, now) != now;
}

int SendQueue::size() const {
  int bytes = 0;
  return ::ioctl(socket_, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

}  // namespace penstock::pipeline
