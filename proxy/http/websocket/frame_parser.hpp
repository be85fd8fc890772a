#pragma once

#include <optional>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/websocket/frame.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::websocket {

/// A data frame's payload as far as it has come, or a whole control frame's.
struct Piece {
  FrameHead frame;
  Opcode kind;              // The frame's opcode, or for a continuation that of its message: text or binary.
  std::span<char> payload;  // Without the client's key. Writable, and valid until the next call.
  bool starts_frame;
  bool ends_frame;

  bool ends_message() const { return ends_frame && frame.final; }
};

/// Reads what one peer sends, with no extension, in constant memory. No I/O.
class FrameParser {
 public:
  explicit FrameParser(net::Peer sender) : sender_(sender) {}

  /// Takes the next piece off the front of `input`, in place. Gives nothing once `input` is used up. Whatever follows
  /// a Close frame is discarded. An error blames the sender, and is final.
  Result<std::optional<Piece>> next(std::span<char>& input);

  bool is_between_messages() const { return !in_payload_ && gathered_size_ == 0 && !message_; }
  bool has_seen_close() const { return closed_; }

 private:
  /// Says whether `gathered_` has reached this size.
  bool gather(std::span<char>& input, std::size_t size);
  unsigned byte(std::size_t index) const { return static_cast<unsigned char>(gathered_[index]); }
  Result<bool> read_head(std::span<char>& input);
  Status check_first_bytes() const;
  std::optional<Piece> read_control(std::span<char>& input);
  std::optional<Piece> read_data(std::span<char>& input);
  Error fault(std::string_view what) const;

  net::Peer sender_;
  std::array<char, max_short_length> gathered_{};  // A head, or a control frame's payload.
  std::size_t gathered_size_ = 0;
  FrameHead frame_;
  MaskingKey key_;
  std::uint64_t remaining_ = 0;
  std::optional<Opcode> message_;  // Set while one is unfinished.
  bool in_payload_ = false;
  bool closed_ = false;
};

}  // namespace penstock::http::websocket
