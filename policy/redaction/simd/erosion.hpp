#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

/// Room for the marks of single bytes: one word more than `mark_runs` fills.
using ByteMarks = std::array<std::uint64_t, max_marked_words + 1>;

/// Keeps the marks that are the first of `size` in a row, in a word or a vector of words.
template <class Words>
[[gnu::always_inline]] inline void erode_words(const std::uint64_t* marks, std::size_t size, std::uint64_t* out) {
  Words words;
  Words next;
  std::memcpy(&words, marks, sizeof words);
  std::memcpy(&next, marks + 1, sizeof next);
  // Each step doubles the size that is tested, and the last makes up the rest.
#pragma GCC unroll 6
  for (std::size_t step = 1; step < 64; step *= 2) {
    if (2 * step > size) break;
    words &= words >> step | next << (64 - step);
    next &= next >> step;
  }
  if (const std::size_t step = size - std::bit_floor(size); step > 0) words &= words >> step | next << (64 - step);
  std::memcpy(out, &words, sizeof words);
}

/// Inlined, so that it takes on its caller's instruction set.
template <class Words>
[[gnu::always_inline]] inline void erode(const ByteMarks& marks, std::size_t size, std::span<std::uint64_t> bits) {
  constexpr std::size_t width = sizeof(Words) / sizeof(std::uint64_t);
  std::size_t at = 0;
  for (; at + width <= bits.size(); at += width) erode_words<Words>(marks.data() + at, size, bits.data() + at);
  for (; at < bits.size(); ++at) erode_words<std::uint64_t>(marks.data() + at, size, bits.data() + at);
}

}  // namespace penstock::redaction
