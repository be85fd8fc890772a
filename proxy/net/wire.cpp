#include "proxy/net/wire.hpp"

#include <cerrno>

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "proxy/net/loop.hpp"

namespace penstock::net {
namespace {

// A peer that always has more to send goes back through the loop this often, so that others get their turn.
constexpr int reads_per_turn = 16;
constexpr std::uint64_t more_than_an_unread_socket_takes = 256 * 1024;

short poll_now(int descriptor, short events) {
  pollfd entry{descriptor, events, 0};
  ::poll(&entry, 1, 0);
  return entry.revents;
}

}  // namespace

Received Wire::receive(std::span<char> into) {
  if (!may_receive()) return {Input::would_block};
  const ssize_t count = ::recv(socket_.get(), into.data(), into.size(), 0);
  if (count > 0) {
    const auto size = static_cast<std::size_t>(count);
    // A short read emptied the socket: another call could only say so.
    if (size < into.size()) watch_.note_no_input();
    --reads_left_;
    traffic_ += size;
    return {Input::data, size};
  }
  // The kernel tells a failure once, perhaps to `send`. EPIPE is a reset that came after an orderly end.
  if (count == 0) return {error_number_ == 0 || error_number_ == EPIPE ? Input::end : Input::failed};
  if (errno == EAGAIN) watch_.note_no_input();
  if (errno == EAGAIN || errno == EINTR) return {Input::would_block};
  error_number_ = errno;
  return {Input::failed};
}

Waiter Wire::await_input() {
  reads_left_ = reads_per_turn;
  return watch_.may_have_input() ? Loop::current().yield() : watch_.readable();
}

void Wire::note_sent(std::size_t size) {
  traffic_ += size;
  sent_since_wait_ += size;
  if (peer_keeps_up_ || sent_since_wait_ < more_than_an_unread_socket_takes) return;
  // Our own kernel takes megabytes for a peer that reads nothing.
  int unacknowledged = 0;
  ::ioctl(socket_.get(), SIOCOUTQ, &unacknowledged);
  peer_keeps_up_ = sent_since_wait_ >= more_than_an_unread_socket_takes + static_cast<std::uint64_t>(unacknowledged);
}

Task<bool> Wire::send_with(int flags) {
  while (!output_.empty()) {
    const ssize_t count = ::send(socket_.get(), output_.view().data(), output_.size(), MSG_NOSIGNAL | flags);
    if (count >= 0) {
      output_.take(static_cast<std::size_t>(count));
      note_sent(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN || errno == EINTR) {
      sent_since_wait_ = 0;
      peer_keeps_up_ = false;
      co_await watch_.writable();
    } else {
      if (error_number_ == 0) error_number_ = errno;
      co_return false;
    }
  }
  output_.shrink();
  co_return true;
}

Task<bool> Wire::send_last() { return send_with(MSG_MORE); }

void Wire::end_output() { ::shutdown(socket_.get(), SHUT_WR); }

void Wire::reset_on_close() {
  const linger at_once{1, 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

PeerState Wire::peer_state() const {
  const short events = poll_now(socket_.get(), POLLRDHUP);
  if ((events & POLLERR) != 0) return PeerState::gone;
  return events == 0 ? PeerState::open : PeerState::done_sending;
}

bool Wire::has_unread_input() const { return poll_now(socket_.get(), POLLIN) != 0; }

}  // namespace penstock::net
