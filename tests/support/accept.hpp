#pragma once

#include <sys/socket.h>

#include "proxy/os/descriptor.hpp"

namespace penstock::testing {

/// The next connection that waits on a listening socket. Not open if none does.
inline Descriptor accept_now(const Descriptor& listener) {
  return Descriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

}  // namespace penstock::testing
