#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "policy/redaction/simd/byte_set.hpp"
#include "policy/redaction/simd/tables.hpp"

namespace penstock::redaction {

/// The scanner's inner loops, for one instruction set. No secret reaches them but as part of a text.
///
/// A `mark` function sets a bit for each byte, 64 to a word, and fills all of `bits`. The text may go on after the
/// last word, or end within it.
struct Kernels {
  struct Progress {
    std::size_t read;
    std::size_t written;
  };

  std::string_view name;

  /// The offset of the first byte that is in the set, or the text's size.
  std::size_t (*find)(std::string_view text, const ByteSet& set);

  /// Marks each byte that is the first of `size` bytes of the set, which is 1 to 64. `bits` is at most
  /// max_marked_words.
  void (*mark_runs)(std::string_view text, const ByteSet& set, std::size_t size, std::span<std::uint64_t> bits);

  /// Copies the text, undoing the escapes of `short_escapes`. It stops at the end, or at a `\`, `%` or `&`, and at the
  /// latest where any other escape starts. It may write stretch_size bytes more than it has read.
  Progress (*undo_short_escapes)(std::string_view text, char* out);

  // These two are null where look-ups are too narrow for them to be quick.

  /// False only if one of the text's first `size` bytes, which is 1 to 64, is of no class that its offset allows.
  bool (*may_fit)(const char* text, std::size_t size, const ClassesByOffset& allowed);

  /// Marks each byte where the filter passes the text.
  void (*mark_anchors)(std::string_view text, const AnchorFilter& filter, std::span<std::uint64_t> bits);
};

inline constexpr std::size_t max_marked_words = 64;

extern const Kernels baseline_kernels;
#ifdef __x86_64__
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;
#endif

/// Those that this processor can run, fastest last.
std::vector<const Kernels*> supported_kernels();

/// The fastest that are supported. Only tests and benchmarks change it, while no other thread scans.
extern const Kernels* kernels;

}  // namespace penstock::redaction
