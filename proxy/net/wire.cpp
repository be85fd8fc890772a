#include "proxy/net/wire.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/net/delivery.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/os/poll_now.hpp"

namespace penstock::net {
namespace {

// A peer that always has more to send goes back through the loop this often, so that others get their turn.
constexpr int reads_per_turn = 16;
constexpr std::uint64_t more_than_an_unread_socket_takes = 256 * 1024;
constexpr std::size_t most_spliced = 128 * 1024;

/// Some sandboxes lack splice, or forbid it.
bool is_the_connections_failure(int cause) {
  return cause != EAGAIN && cause != EINTR && cause != EINVAL && cause != ENOSYS && cause != EPERM;
}

/// One serves all of a thread's sockets, since it is empty whenever a task waits.
struct Pipe {
  /// Null while descriptors are short.
  static const Pipe* of_this_thread() {
    thread_local Pipe pipe;
    return pipe.inlet || pipe.open() ? &pipe : nullptr;
  }

  bool open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return false;
    outlet = Descriptor(ends[0]);
    inlet = Descriptor(ends[1]);
    // Each packet takes a page's place, however small it is.
    ::fcntl(inlet.get(), F_SETPIPE_SZ, 512 * 1024);
    // splice has no MSG_NOSIGNAL.
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    return true;
  }

  Descriptor outlet;
  Descriptor inlet;
};

}  // namespace

void Wire::note_received(std::size_t size, std::size_t asked) {
  // A short read emptied the socket: another call could only say so.
  if (size < asked) watch_.note_no_input();
  --reads_left_;
  traffic_ += size;
}

Received Wire::receive(std::span<char> into) {
  if (!may_receive()) return {Input::would_block};
  const ssize_t count = ::recv(socket_.get(), into.data(), into.size(), 0);
  if (count > 0) {
    note_received(static_cast<std::size_t>(count), into.size());
    return {Input::data, static_cast<std::size_t>(count)};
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

std::size_t Wire::splice_to(Wire& other, Buffer& rest) {
  const Pipe* pipe = may_receive() && other.output_.empty() ? Pipe::of_this_thread() : nullptr;
  if (pipe == nullptr) return 0;
  const ssize_t count = ::splice(socket_.get(), nullptr, pipe->inlet.get(), nullptr, most_spliced, SPLICE_F_NONBLOCK);
  if (count < 0 && errno == EAGAIN) watch_.note_no_input();
  if (count < 0 && is_the_connections_failure(errno)) error_number_ = errno;
  if (count <= 0) return 0;
  const auto size = static_cast<std::size_t>(count);
  note_received(size, most_spliced);

  const ssize_t taken = ::splice(pipe->outlet.get(), nullptr, other.socket_.get(), nullptr, size, SPLICE_F_NONBLOCK);
  if (taken < 0) other.note_failed_send();
  const std::size_t sent = taken > 0 ? static_cast<std::size_t>(taken) : 0;
  other.traffic_ += sent;
  if (const std::size_t left = size - sent; left > 0) {
    // It cannot fail. If it did, what stayed in the pipe would go to another client.
    if (::read(pipe->outlet.get(), rest.prepare(left).data(), left) != static_cast<ssize_t>(left)) std::abort();
    rest.commit(left);
  }
  return sent;
}

bool Wire::note_failed_send() {
  if (errno == EAGAIN || errno == EINTR) {
    sent_since_wait_ = 0;
    peer_keeps_up_ = false;
    return false;
  }
  if (error_number_ == 0) error_number_ = errno;
  return true;
}

void Wire::note_sent(std::size_t size) {
  traffic_ += size;
  sent_since_wait_ += size;
  if (peer_keeps_up_ || sent_since_wait_ < more_than_an_unread_socket_takes) return;
  // Our own kernel takes megabytes for a peer that reads nothing.
  const auto queued = static_cast<std::uint64_t>(unacknowledged(socket_.get()));
  peer_keeps_up_ = sent_since_wait_ >= more_than_an_unread_socket_takes + queued;
}

Task<bool> Wire::send_with(int flags) {
  while (!output_.empty()) {
    const ssize_t count = ::send(socket_.get(), output_.view().data(), output_.size(), MSG_NOSIGNAL | flags);
    if (count >= 0) {
      output_.take(static_cast<std::size_t>(count));
      note_sent(static_cast<std::size_t>(count));
    } else if (note_failed_send()) {
      co_return false;
    } else {
      co_await watch_.writable();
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
