#pragma once

#include <array>
#include <cstring>
#include <span>

#include <sys/socket.h>

#include "proxy/os/descriptor.hpp"

namespace penstock {

/// Bytes and one descriptor at most, in the form that sendmsg and recvmsg take on a Unix socket. Borrows the parts.
class Packet {
 public:
  explicit Packet(std::span<iovec> parts) {
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    header.msg_control = control_.data();
    header.msg_controllen = control_.size();
  }
  Packet(const Packet&) = delete;

  /// Call it before sending, with -1 if there is no descriptor.
  void attach(int descriptor) {
    if (descriptor < 0) {
      header.msg_controllen = 0;
      return;
    }
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }

  /// Call it once, after receiving. Empty if none came.
  Descriptor take_descriptor() {
    int descriptor = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    return Descriptor(descriptor);
  }

  msghdr header{};

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace penstock
