#pragma once

#include <memory>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/net/wire.hpp"
#include "proxy/tls/layer.hpp"

namespace penstock::net {

enum class Peer { client, upstream };

/// A buffered TCP connection, with TLS or without. It lives on one Loop; one task may read while others write.
/// It has no time limits of its own: race it with a Deadline.
class Stream {
 public:
  Stream(Descriptor socket, Peer peer) : wire_(std::move(socket)), peer_(peer) {}

  /// What `input` holds already counts as the start of the peer's handshake.
  Task<bool> start_tls(Ssl ssl);
  /// Any TLS so far was with a parent proxy. It carries all that follows, which may be TLS again.
  void enter_tunnel() { only_carries_ = true; }
  bool is_tls() const { return tls_ && !only_carries_; }
  /// See TlsLayer.
  std::string channel_binding() const { return is_tls() ? tls_->channel_binding() : ""; }
  bool chose_http_2() const { return tls_ && tls_->protocol() == "h2"; }

  Buffer& input() { return input_; }
  /// Adds to `input`, which ends the life of whatever was taken from it. Never `would_block`.
  Task<Input> fill();
  /// Waits for input, passes it on to `other` without copying it, and says how much. At 0, go on with `input` and
  /// `fill`: there is TLS, `other` takes no more, or the input has ended.
  Task<std::size_t> splice_to(Stream& other);
  /// A narrow stream reads one TLS record's worth at a time, so that little is held while nobody takes it.
  void set_narrow(bool is_narrow) { is_narrow_ = is_narrow; }
  /// See TlsLayer.
  bool ended_unannounced() const { return is_tls() && tls_->ended_unannounced(); }

  /// Only queues. The caller bounds the queue, by flushing when it is `full`.
  void write(std::string_view bytes);
  std::size_t unsent() const { return wire_.output().size() + (tls_ ? tls_->unsealed() : 0); }
  /// Large sends are cheaper, but a slow peer would pin their memory.
  bool full() const {
    return unsent() >= (wire_.peer_keeps_up() ? Buffer::block_size * 3 / 4 : Buffer::block_size / 5);
  }
  Task<Status> flush();
  /// Flushes, then tells the peer that no more will come. Reading goes on.
  Task<Status> end_output();

  /// The error for a connection that ended or failed too soon.
  Error broken() const;
  /// The cause alone.
  std::string failure() const;
  Peer peer() const { return peer_; }
  Wire& wire() { return wire_; }
  /// What the connection holds while it waits for input. It has no account until it is given one.
  MemoryCharge& memory() { return memory_; }

 private:
  void count_memory();
  Received receive();

  Wire wire_;
  Peer peer_;
  bool only_carries_ = false;
  bool output_ended_ = false;
  bool is_narrow_ = false;
  Signal renegotiated_;
  MemoryCharge memory_;
  std::unique_ptr<TlsLayer> tls_;
  Buffer input_;
};

/// Ends the output, and discards input until the peer closes or a limit passes. Closing with input unread would
/// reset the connection, and the peer could lose the reply that it has not read yet.
Task<> close_gently(Stream& stream);

}  // namespace penstock::net
