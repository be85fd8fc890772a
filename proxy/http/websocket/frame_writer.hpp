#pragma once

#include <deque>
#include <string_view>

#include "proxy/http/websocket/frame.hpp"
#include "proxy/net/buffer.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::websocket {

/// Writes one peer's frames afresh, around payloads that may lag behind their heads by up to `max_lag` bytes. No I/O.
///
/// A control frame must be able to go out between two fragments, when the end of the first still lags. So a fragment
/// that is not final waits until it is complete, and one that is too large for that has its end split off.
/// Every other frame keeps its length, and streams.
class FrameWriter {
 public:
  static constexpr std::size_t max_lag = 4096;
  static constexpr std::size_t max_waiting_fragment = 128 * 1024;

  /// A client's frames get new random keys, so that it does not choose the bytes on the wire.
  explicit FrameWriter(net::Peer sender) : masks_(sender == net::Peer::client) {}

  void begin_data_frame(FrameHead frame);
  /// The next bytes of the frames that were begun. Nothing may lag at the end of a message.
  void add_payload(std::string_view payload);

  /// These two are only for when the output is between frames.
  void add_control_frame(Opcode opcode, std::string_view payload);
  void add_close(CloseCode code, std::string_view reason);
  bool is_between_frames() const { return unwritten_ == 0; }

  bool has_output() const { return !output_.empty(); }
  /// Valid until the next call that is not const.
  std::span<char> take_output() { return output_.take(output_.size()); }
  /// Before a wait that may be long.
  void shrink();

 private:
  struct Begun {
    FrameHead frame;
    bool streams;
  };

  void write_head(const FrameHead& frame);
  /// Writes what belongs to the open frame, and gives the rest.
  std::string_view write_payload(std::string_view payload);

  bool masks_;
  MaskingKey key_;
  std::deque<Begun> begun_;      // Not yet written. At most one for each byte of lag, and three more.
  net::Buffer waiting_;          // The start of the first of them.
  std::uint64_t unwritten_ = 0;  // Of the frame whose head was written last.
  net::Buffer output_;
};

}  // namespace penstock::http::websocket
