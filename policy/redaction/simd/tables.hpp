#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "policy/redaction/lanes.hpp"

// What the kernels look bytes up in.
namespace penstock::redaction {

/// Indexed by a byte's low seven bits.
using AsciiTable = std::array<std::uint8_t, 128>;

inline constexpr auto starts_escape = [](auto c) { return either(c == '\\', in_range(c, '%', '&')); };

/// What a byte means after a backslash, or 0. A second backslash is not among them, since it may start an inner escape.
inline constexpr auto short_escapes = [] {
  std::array<std::uint8_t, 256> table{};
  constexpr std::string_view pairs = "\"\"//b\bf\fn\nr\rt\t";
  for (std::size_t i = 0; i < pairs.size(); i += 2) table[static_cast<std::uint8_t>(pairs[i])] = pairs[i + 1];
  return table;
}();

inline constexpr auto is_hex_digit = [](auto c) {
  return either(in_range(c, '0', '9'), in_range(static_cast<decltype(c)>(c | 0x20), 'a', 'f'));
};
inline constexpr auto starts_entity_name = [](auto c) {
  return either(c == '#', in_range(static_cast<decltype(c)>(c | 0x20), 'a', 'z'));
};

/// One bit for each byte, by the classes that keys are made of.
inline constexpr AsciiTable byte_classes = [] {
  AsciiTable table{};
  for (std::uint8_t c = 0; c < 0x80; ++c) {
    const std::array is_of_class = {in_range(c, '0', '9'),
                                    in_range(c, 'a', 'f'),
                                    in_range(c, 'g', 'z'),
                                    in_range(c, 'A', 'Z'),
                                    c == '_',
                                    c == '-',
                                    in_range(c, '!', '~'),
                                    true};
    table[c] = 1U << (std::ranges::find(is_of_class, true) - is_of_class.begin());
  }
  return table;
}();
using ClassesByOffset = std::array<std::uint8_t, 64>;

/// Eight Bloom filters side by side, each a bit of the tables and each for a group of literals. Text passes if some
/// group has its bit in the entry of every probe.
struct AnchorFilter {
  /// A hash of the bytes at three offsets.
  struct Probe {
    std::size_t scrambled;
    std::size_t mixed;
    std::size_t added;
  };
  static constexpr std::size_t reach = 7;
  static constexpr std::array<Probe, 9> probes{
      {{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {0, 2, 1}, {1, 3, 0}, {2, 1, 3}, {0, 4, 3}, {1, 5, 4}, {2, 6, 5}}};

  /// A permutation that keeps no order.
  static constexpr AsciiTable scramble = [] {
    AsciiTable table{};
    for (unsigned c = 0; c < table.size(); ++c) {
      const unsigned once = (c * 37 + 11) & 0x7FU;
      const unsigned twice = ((once ^ once >> 3U) * 83) & 0x7FU;
      table[c] = twice ^ twice >> 4U;
    }
    return table;
  }();

  void add(std::string_view literal, unsigned group) {
    for (std::size_t index = 0; index < probes.size(); ++index) {
      const auto [scrambled, mixed, added] = probes[index];
      if (std::max({scrambled, mixed, added}) >= literal.size()) {
        for (std::uint8_t& entry : tables[index]) entry |= 1U << group;
        continue;
      }
      const auto byte = [&](std::size_t at) { return literal[at] & 0x7FU; };
      tables[index][((scramble[byte(scrambled)] ^ byte(mixed)) + byte(added)) & 0x7FU] |= 1U << group;
    }
  }

  std::array<AsciiTable, probes.size()> tables{};
};

}  // namespace penstock::redaction
