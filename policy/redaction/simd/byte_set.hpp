#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {

/// Some ASCII bytes, in the form that each width of vector tests fastest.
struct ByteSet {
  /// The test takes a byte or ByteLanes.
  template <class Test>
  static consteval ByteSet of(Test test) {
    ByteSet set{.find_in_lanes = [](std::string_view text) { return find_byte(text, 0, Test()); },
                .mark_in_lanes =
                    [](std::string_view text, std::span<std::uint64_t> bits) {
                      std::size_t at = 0;
                      for (std::uint64_t& word : bits) {
                        word = bits_of_stretch(text, at, Test());
                        at += stretch_size;
                      }
                    }};
    for (std::uint8_t byte = 0; byte < 0x80; ++byte) {
      if (test(byte) == 0) continue;
      set.rows[byte & 0xFU] |= 1U << (byte >> 4U);
      set.lowest = std::min(set.lowest, byte);
    }
    return set;
  }

  std::array<std::uint8_t, 16> rows{};  // A byte's low four bits choose a row, and its high ones a bit.
  std::uint8_t lowest = 0x7F;
  std::size_t (*find_in_lanes)(std::string_view text);
  void (*mark_in_lanes)(std::string_view text, std::span<std::uint64_t> bits);
};

}  // namespace penstock::redaction
