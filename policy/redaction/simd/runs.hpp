#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

/// Has `mark(rest, bits)` mark the text a part at a time, and visits each word with the offset of its first byte.
template <class Mark, class Visit>
[[gnu::always_inline]] inline void for_each_marked_word(std::string_view text, Mark mark, Visit visit) {
  std::array<std::uint64_t, max_marked_words> room;
  for (std::size_t at = 0; at < text.size();) {
    const std::span bits(room.data(), std::min(room.size(), (text.size() - at + stretch_size - 1) / stretch_size));
    mark(text.substr(at), bits);
    for (const std::uint64_t word : bits) {
      visit(at, word);
      at += stretch_size;
    }
  }
}

/// Visits the begin and end of each whole run of the set's bytes that has at least `size` of them, which is 2 to 64.
template <class Visit>
void for_each_run(std::string_view text, const ByteSet& set, std::size_t size, Visit visit) {
  if (text.size() < size) return;
  std::uint64_t open = 0;  // All ones while in a run.
  std::size_t begin = 0;
  for_each_marked_word(
      text, [&](std::string_view rest, std::span<std::uint64_t> bits) { kernels->mark_runs(rest, set, size, bits); },
      [&](std::size_t at, std::uint64_t word) {
        if (word == open) [[likely]] {
          return;
        }
        // The text's last byte is never marked, so every run is closed.
        for (std::uint64_t edges = word ^ (word << 1U | (open & 1U)); edges != 0; edges &= edges - 1) {
          const std::size_t edge = at + std::countr_zero(edges);
          if (open != 0) visit(begin, edge + size - 1);
          begin = edge;
          open = ~open;
        }
      });
}

}  // namespace penstock::redaction
