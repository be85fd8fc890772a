#pragma once

#include <poll.h>

namespace penstock {

/// Which of `events` a descriptor has, with any error or hang-up. It does not wait.
inline short poll_now(int descriptor, short events) {
  pollfd entry{descriptor, events, 0};
  ::poll(&entry, 1, 0);
  return entry.revents;
}

}  // namespace penstock
