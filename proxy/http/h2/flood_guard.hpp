#pragma once

#include <cstddef>
#include <cstdint>

#include <nghttp2/nghttp2.h>

#include "policy/base/clock.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h2 {

/// Bounds the frames that make work but carry no message. No I/O.
///
/// A peer may send `burst` of them at once, and `per_second` after that. Frames that answer what we sent, such as
/// window updates and gRPC's bandwidth pings, are paid for by that sending.
class FloodGuard {
 public:
  static constexpr std::int64_t burst = 1000;
  static constexpr std::int64_t per_second = 100;
  /// Enough for the largest head in frames of 4 KiB.
  static constexpr int max_continuations = 16;

  FloodGuard(net::Peer peer, Instant now) : peer_(peer), refilled_(now) {}

  void note_received(const nghttp2_frame_hd& frame);
  void note_sent(const nghttp2_frame& frame);

  /// Ask after each batch of frames.
  bool is_flooded(Instant now);

 private:
  void spend_earned();

  net::Peer peer_;
  Instant refilled_;
  std::int64_t allowance_ = burst;
  std::uint64_t earned_ = 0;
  int continuations_ = 0;
  bool endless_head_ = false;
};

}  // namespace penstock::http::h2
