#pragma once

#include <array>
#include <utility>

#include <sys/socket.h>

#include "fuzz/target.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::fuzz {

inline std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "no socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace penstock::fuzz
