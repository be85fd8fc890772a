#include "proxy/sandbox/channel.hpp"

#include <array>
#include <cstring>

#include <sys/socket.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

/// A message in the form that sendmsg and recvmsg take. It borrows the text.
struct Packet {
  Packet(char* text, std::size_t size) : parts{{{head.data(), sizeof head}, {text, size}}} {
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Packet(const Packet&) = delete;

  std::array<int, 2> head{};
  std::array<iovec, 2> parts;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return file_error("make", "a socket");
  return std::pair(Channel(ends[0]), Channel(ends[1]));
}

bool Channel::send(const Message& message) const {
  Packet packet(const_cast<char*>(message.text.data()), message.text.size());
  packet.head = {static_cast<int>(message.kind), message.value};
  if (const int descriptor = message.descriptor.get(); descriptor >= 0) {
    cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  } else {
    packet.header.msg_controllen = 0;
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &packet.header, MSG_NOSIGNAL)) > 0;
}

std::optional<Message> Channel::receive() const {
  const auto peek = [this] { return TEMP_FAILURE_RETRY(::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC)); };
  auto size = peek();
  // The other end left something unread. What it sent first is still there.
  if (size < 0 && errno == ECONNRESET) size = peek();
  constexpr ssize_t head_size = sizeof(Packet::head);
  if (size < head_size) return std::nullopt;

  std::string text(static_cast<std::size_t>(size - head_size), '\0');
  Packet packet(text.data(), text.size());
  auto received = ::recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
  if (received < 0 && errno == ECONNRESET) received = ::recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
  if (received != size) return std::nullopt;
  int descriptor = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  }
  return Message{static_cast<Message::Kind>(packet.head[0]), packet.head[1], std::move(text), Descriptor(descriptor)};
}

}  // namespace penstock::sandbox
