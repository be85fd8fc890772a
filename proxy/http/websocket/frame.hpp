#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace penstock::http::websocket {

enum class Opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

enum class CloseCode : std::uint16_t { going_away = 1001, protocol_error = 1002, policy_violation = 1008 };

constexpr bool is_control(Opcode opcode) { return opcode >= Opcode::close; }

struct FrameHead {
  Opcode opcode = Opcode::continuation;
  bool final = true;
  std::uint64_t length = 0;

  bool operator==(const FrameHead&) const = default;
};

// The layout of a head (RFC 6455 5.2).
inline constexpr unsigned final_bit = 0x80;
inline constexpr unsigned mask_bit = 0x80;
inline constexpr unsigned max_short_length = 125;
inline constexpr unsigned length_in_2_bytes = 126;
inline constexpr unsigned length_in_8_bytes = 127;
inline constexpr std::size_t max_frame_head_size = 14;

/// How many bytes follow the first two, to state this length.
constexpr std::size_t extended_length_size(std::uint64_t length) {
  if (length <= max_short_length) return 0;
  return length <= 0xffff ? 2 : 8;
}

/// The key that a client's payload is XORed with. It has nothing to do with masking secrets.
struct MaskingKey {
  /// Does or undoes the next bytes of a payload.
  void apply(std::span<char> payload);

  std::array<char, 4> bytes{};
};

}  // namespace penstock::http::websocket
