#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/http/websocket/frame_parser.hpp"

namespace penstock::testing {

struct Frame {
  http::websocket::Opcode opcode;
  std::string payload;
  bool final = true;

  bool operator==(const Frame&) const = default;
};
using Frames = std::vector<Frame>;

/// Shares no code with the proxy's writer.
inline std::string encode(const Frames& frames, net::Peer sender) {
  const std::string key = sender == net::Peer::client ? "\x37\xfa\x21\x3d" : "";
  std::string bytes;
  for (const auto& [opcode, payload, final] : frames) {
    const std::size_t size = payload.size();
    const int extended = size < 126 ? 0 : size < 65536 ? 2 : 8;
    bytes += static_cast<char>((final ? 0x80 : 0) | static_cast<int>(opcode));
    bytes += static_cast<char>((key.empty() ? 0 : 0x80) | (extended == 0 ? size : extended == 2 ? 126 : 127));
    for (int shift = 8 * (extended - 1); shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
    bytes += key;
    for (std::size_t i = 0; i < size; ++i) bytes += static_cast<char>(payload[i] ^ (key.empty() ? 0 : key[i % 4]));
  }
  return bytes;
}

/// The frames in these reads. The last may be unfinished.
inline Result<Frames> decode(std::vector<std::string> reads, net::Peer sender) {
  http::websocket::FrameParser parser(sender);
  Frames frames;
  for (std::string& read : reads) {
    std::span<char> input(read.data(), read.size());
    for (;;) {
      const auto next = parser.next(input);
      if (!next) return next.error();
      const std::optional<http::websocket::Piece>& piece = *next;
      if (!piece) break;
      if (piece->starts_frame) frames.push_back({piece->frame.opcode, "", piece->frame.final});
      frames.back().payload.append(piece->payload.begin(), piece->payload.end());
    }
  }
  return frames;
}

}  // namespace penstock::testing
