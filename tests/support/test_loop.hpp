#pragma once

#include <array>
#include <string>

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "proxy/net/delivery.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/tls/stream.hpp"
#include "tests/support/manual_clock.hpp"

namespace penstock::testing {

/// A Loop on the test's own thread, with a clock that the test moves.
class TestLoop {
 public:
  TestLoop() { loop_.enter(); }

  /// Runs until nothing is left to do. Local sockets deliver at once, so this takes a few turns and no waiting.
  void settle(Duration each_turn = {}) {
    for (int turn = 0; turn < 64; ++turn) {
      clock.advance(each_turn);
      loop_.run_once(false);
    }
  }
  void advance(Duration by) {
    settle();
    clock.advance(by);
    settle();
  }
  template <class T>
  T run(net::Task<T> task) {
    while (!task.done()) loop_.run_once(true);
    return task.result();
  }

  ManualClock clock;

 private:
  net::Loop loop_{clock};
};

/// The far end of a connection, worked by hand. Nothing here blocks.
class HandSocket {
 public:
  HandSocket() = default;
  explicit HandSocket(Descriptor socket) : socket_(std::move(socket)) {}

  /// Connects this to a new socket, and gives that.
  Descriptor pair() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    socket_ = Descriptor(ends[0]);
    return Descriptor(ends[1]);
  }
  void send(std::string_view bytes) {
    EXPECT_EQ(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), static_cast<ssize_t>(bytes.size()));
  }
  /// All that has arrived.
  std::string receive() {
    std::string text;
    std::array<char, 4096> block{};
    ssize_t count = 0;
    while ((count = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT)) > 0) {
      text.append(block.data(), static_cast<std::size_t>(count));
    }
    ended_ = ended_ || count == 0 || errno != EAGAIN;
    return text;
  }
  bool has_ended() {
    receive();
    return ended_;
  }
  /// As of the last `receive`.
  bool was_closed() const { return ended_; }
  /// Whether the other socket of a `pair` has read all that was sent.
  bool is_all_read() const { return net::unacknowledged(socket_.get()) == 0; }
  void end_output() { ::shutdown(socket_.get(), SHUT_WR); }
  void close() { socket_ = Descriptor(); }

 private:
  Descriptor socket_;
  bool ended_ = false;
};

}  // namespace penstock::testing
