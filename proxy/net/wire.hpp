#pragma once

#include <cstdint>
#include <span>

#include "proxy/net/buffer.hpp"
#include "proxy/net/task.hpp"
#include "proxy/net/watch.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::net {

enum class Input { data, would_block, end, failed };

struct Received {
  Input outcome;
  std::size_t size = 0;
};

enum class PeerState { open, done_sending, gone };

/// A connected socket and the bytes that wait to go out on it.
class Wire {
 public:
  explicit Wire(Descriptor socket) : socket_(std::move(socket)), watch_(socket_.get()) {}

  /// False if `receive` is sure to say that it would block.
  bool may_receive() const { return reads_left_ > 0 && watch_.may_have_input(); }
  Received receive(std::span<char> into);
  /// After `receive` says that it would block.
  Waiter await_input();
  /// Sends input straight on to `other`, inside the kernel, and says how much. What `other` does not take at once is
  /// added to `rest`. It is only a short cut: where it moves nothing, `receive` tells why.
  std::size_t splice_to(Wire& other, Buffer& rest);

  Buffer& output() { return output_; }
  const Buffer& output() const { return output_; }
  /// Sends all the output. Several tasks may do so at once.
  Task<bool> send() { return send_with(0); }
  /// The same, but the last packet waits for `end_output`, to carry the end as well.
  Task<bool> send_last();

  /// Whether the peer has taken much since it last made a send wait.
  bool peer_keeps_up() const { return peer_keeps_up_; }

  void end_output();
  /// Makes closing the socket a reset, which no peer takes for an orderly end.
  void reset_on_close();

  /// Asks the kernel, and reads nothing.
  PeerState peer_state() const;
  bool has_unread_input() const;
  /// Bytes moved either way.
  std::uint64_t traffic() const { return traffic_; }
  /// The errno of the last failure.
  int error_number() const { return error_number_; }
  int descriptor() const { return socket_.get(); }

 private:
  void note_received(std::size_t size, std::size_t asked);
  void note_sent(std::size_t size);
  /// False if the failure, in errno, is only that the socket is full.
  bool note_failed_send();

  Task<bool> send_with(int flags);

  Descriptor socket_;
  Watch watch_;
  Buffer output_;
  std::uint64_t traffic_ = 0;
  std::uint64_t sent_since_wait_ = 0;
  int error_number_ = 0;
  int reads_left_ = 1;
  bool peer_keeps_up_ = false;
};

}  // namespace penstock::net
