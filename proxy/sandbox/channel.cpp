#include "proxy/sandbox/channel.hpp"

#include <array>

#include <sys/socket.h>

#include "proxy/os/file.hpp"
#include "proxy/os/packet.hpp"

namespace penstock::sandbox {
namespace {

/// A message's kind and value. Its text follows.
using Head = std::array<int, 2>;

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return file_error("make", "a socket");
  return std::pair(Channel(ends[0]), Channel(ends[1]));
}

bool Channel::send(const Message& message) const {
  Head head{static_cast<int>(message.kind), message.value};
  std::array<iovec, 2> parts{
      {{head.data(), sizeof head}, {const_cast<char*>(message.text.data()), message.text.size()}}};
  Packet packet(parts);
  packet.attach(message.descriptor.get());
  return TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &packet.header, MSG_NOSIGNAL)) > 0;
}

std::optional<Message> Channel::receive() const {
  const auto peek = [this] { return TEMP_FAILURE_RETRY(::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC)); };
  auto size = peek();
  // The other end left something unread. What it sent first is still there.
  if (size < 0 && errno == ECONNRESET) size = peek();
  constexpr ssize_t head_size = sizeof(Head);
  if (size < head_size) return std::nullopt;

  std::string text(static_cast<std::size_t>(size - head_size), '\0');
  Head head{};
  std::array<iovec, 2> parts{{{head.data(), sizeof head}, {text.data(), text.size()}}};
  Packet packet(parts);
  auto received = ::recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
  if (received < 0 && errno == ECONNRESET) received = ::recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
  if (received != size) return std::nullopt;
  return Message{static_cast<Message::Kind>(head[0]), head[1], std::move(text), packet.take_descriptor()};
}

}  // namespace penstock::sandbox
