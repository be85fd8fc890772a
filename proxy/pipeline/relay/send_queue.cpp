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
  const bool was_deep = spliced_ >= bulk;
  spliced_ += size;
  if (!was_deep && spliced_ >= bulk) ::setsockopt(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &deep, sizeof deep);
}

bool SendQueue::has_moved() {
  int size = 0;
  return spliced_ >= bulk && ::ioctl(socket_, SIOCOUTQ, &size) == 0 && std::exchange(last_size_, size) != size;
}

}  // namespace penstock::pipeline
