#include "proxy/http/websocket/frame_parser.hpp"

#include <algorithm>

namespace penstock::http::websocket {
namespace {

constexpr unsigned reserved_bits = 0x70;
constexpr unsigned opcode_bits = 0x0f;

std::span<char> take(std::span<char>& input, std::uint64_t at_most) {
  const std::span<char> taken = input.first(std::min<std::uint64_t>(input.size(), at_most));
  input = input.subspan(taken.size());
  return taken;
}

}  // namespace

Error FrameParser::fault(std::string_view what) const {
  if (sender_ == net::Peer::client) return {Reason::bad_request, "the client's WebSocket frame " + std::string(what)};
  return {Reason::upstream_failed, "the upstream's WebSocket frame " + std::string(what)};
}

bool FrameParser::gather(std::span<char>& input, std::size_t size) {
  if (gathered_size_ >= size) return true;
  for (const char c : take(input, size - gathered_size_)) gathered_[gathered_size_++] = c;
  return gathered_size_ == size;
}

Status FrameParser::check_first_bytes() const {
  const Opcode opcode = frame_.opcode;
  const unsigned length = byte(1) & ~mask_bit;
  if ((byte(0) & reserved_bits) != 0) return fault("has a reserved bit set");
  if (opcode > (is_control(opcode) ? Opcode::pong : Opcode::binary)) return fault("has a reserved opcode");
  const bool masked = (byte(1) & mask_bit) != 0;
  if (masked != (sender_ == net::Peer::client)) return fault(masked ? "is masked" : "is not masked");
  if (is_control(opcode)) {
    if (!frame_.final) return fault("is a fragment of a control frame");
    if (length > max_short_length) return fault("is a control frame of over 125 bytes");
    if (opcode == Opcode::close && length == 1) return fault("has half a close code");
  } else if (message_.has_value() != (opcode == Opcode::continuation)) {
    return fault(message_ ? "starts a message inside another" : "continues no message");
  }
  return {};
}

Result<bool> FrameParser::read_head(std::span<char>& input) {
  if (!gather(input, 2)) return false;
  frame_ = {static_cast<Opcode>(byte(0) & opcode_bits), (byte(0) & final_bit) != 0, byte(1) & ~mask_bit};
  if (Status valid = check_first_bytes(); !valid) return valid.error();

  const std::size_t extended = frame_.length == length_in_8_bytes ? 8 : frame_.length == length_in_2_bytes ? 2 : 0;
  const std::size_t key_size = sender_ == net::Peer::client ? key_.bytes.size() : 0;
  if (!gather(input, 2 + extended + key_size)) return false;
  if (extended > 0) frame_.length = 0;
  for (std::size_t i = 0; i < extended; ++i) frame_.length = frame_.length << 8U | byte(2 + i);
  if (extended_length_size(frame_.length) != extended) return fault("has a length that is not in its shortest form");
  if (frame_.length >> 63U != 0) return fault("has a length of over 63 bits");

  std::copy_n(gathered_.begin() + 2 + extended, key_size, key_.bytes.begin());
  gathered_size_ = 0;
  remaining_ = frame_.length;
  return true;
}

std::optional<Piece> FrameParser::read_control(std::span<char>& input) {
  if (!gather(input, frame_.length)) return std::nullopt;
  closed_ = frame_.opcode == Opcode::close;
  return Piece{frame_, frame_.opcode, {gathered_.data(), std::exchange(gathered_size_, 0)}, true, true};
}

std::optional<Piece> FrameParser::read_data(std::span<char>& input) {
  if (input.empty() && remaining_ > 0) return std::nullopt;
  const bool starts = remaining_ == frame_.length;
  const std::span<char> payload = take(input, remaining_);
  remaining_ -= payload.size();
  const Piece piece{frame_, message_.value_or(frame_.opcode), payload, starts, remaining_ == 0};
  message_ = piece.ends_message() ? std::nullopt : std::optional(piece.kind);
  return piece;
}

Result<std::optional<Piece>> FrameParser::next(std::span<char>& input) {
  if (closed_) input = {};
  if (!in_payload_) {
    const Result<bool> has_head = read_head(input);
    if (!has_head) return has_head.error();
    if (!*has_head) return std::optional<Piece>();
  }
  const std::optional<Piece> piece = is_control(frame_.opcode) ? read_control(input) : read_data(input);
  in_payload_ = !piece || !piece->ends_frame;
  if (piece && sender_ == net::Peer::client) key_.apply(piece->payload);
  return piece;
}

}  // namespace penstock::http::websocket
