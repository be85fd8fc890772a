#include "proxy/server/handover/channel.hpp"

#include <cerrno>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <sys/socket.h>

#include "policy/base/json.hpp"
#include "proxy/os/packet.hpp"

namespace penstock::server::handover {
namespace {

constexpr std::size_t read_size = std::size_t{64} << 10U;

}  // namespace

Channel::Channel(Descriptor socket) : socket_(std::move(socket)), watch_(socket_.get()), writing_(keep_writing()) {}

void Channel::send(const Message& message, int descriptor) {
  Outgoing next{to_json(message) + '\n', Descriptor(descriptor < 0 ? -1 : ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0))};
  backlog_ += next.line.size();
  if (backlog_ > max_backlog || (descriptor >= 0 && !next.attached)) return fail();
  output_.push_back(std::move(next));
  if (output_.size() == 1) write_some();
  if (!output_.empty()) stalled_.notify();
}

void Channel::write_some() {
  while (!output_.empty()) {
    Outgoing& next = output_.front();
    iovec bytes{next.line.data() + sent_, next.line.size() - sent_};
    Packet packet({&bytes, 1});
    packet.attach(sent_ == 0 ? next.attached.get() : -1);
    const ssize_t count = ::sendmsg(socket_.get(), &packet.header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0) return errno == EAGAIN ? void() : fail();
    sent_ += static_cast<std::size_t>(count);
    if (sent_ < next.line.size()) continue;
    backlog_ -= std::exchange(sent_, 0);
    output_.pop_front();
  }
}

net::Task<> Channel::keep_writing() {
  for (;;) {
    while (output_.empty()) co_await stalled_.wait();
    co_await watch_.writable();
    write_some();
  }
}

void Channel::fail() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  output_.clear();
  backlog_ = sent_ = 0;
}

net::Task<std::optional<Message>> Channel::receive() {
  for (std::size_t searched = taken_;;) {
    if (const std::size_t end = input_.find('\n', searched); end != std::string::npos) {
      const std::size_t start = std::exchange(taken_, end + 1);
      co_return parse_json_object(std::string_view(input_).substr(start, end - start));
    }
    input_.erase(0, std::exchange(taken_, 0));
    searched = input_.size();
    if (searched > max_backlog) co_return std::nullopt;

    input_.resize(searched + read_size);
    iovec bytes{input_.data() + searched, read_size};
    Packet packet({&bytes, 1});
    const ssize_t count = ::recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    const bool must_wait = count < 0 && errno == EAGAIN;
    input_.resize(searched + (count < 0 ? 0 : static_cast<std::size_t>(count)));
    if (must_wait) {
      co_await watch_.readable();
    } else if (count <= 0 || (packet.header.msg_flags & MSG_CTRUNC) != 0) {
      co_return std::nullopt;
    } else if (Descriptor attached = packet.take_descriptor()) {
      received_.push_back(std::move(attached));
    }
  }
}

Descriptor Channel::take_descriptor() {
  if (received_.empty()) return {};
  Descriptor oldest = std::move(received_.front());
  received_.pop_front();
  return oldest;
}

}  // namespace penstock::server::handover
