// The kernels for AVX2. What is left at the end of a text goes to the baseline's.
#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <bit>

#include <immintrin.h>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/erosion.hpp"
#include "policy/redaction/simd/kernels.hpp"

// Not a flag for the file, which would reach the inline functions that it shares with others.
#define PENSTOCK_AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt")]]

namespace penstock::redaction {
namespace {

using Words = std::uint64_t __attribute__((vector_size(32)));
constexpr std::size_t width = 32;

PENSTOCK_AVX2 __m256i load_lanes(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }

PENSTOCK_AVX2 __m256i load_table(const std::array<std::uint8_t, 16>& table) {
  return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table.data())));
}

PENSTOCK_AVX2 __m256i equal(__m256i bytes, char byte) { return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)); }

PENSTOCK_AVX2 std::uint32_t bits_of(__m256i passed) { return _mm256_movemask_epi8(passed); }

/// All ones in each lane that is not of the set with these rows.
PENSTOCK_AVX2 __m256i outside(__m256i bytes, __m256i rows) {
  const __m256i high = _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(7);
  const __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x(static_cast<long long>(0x8040201008040201)), high);
  return equal(_mm256_shuffle_epi8(rows, bytes) & bit, 0);
}

PENSTOCK_AVX2 std::uint64_t members_of_stretch(const char* bytes, __m256i rows) {
  return ~(bits_of(outside(load_lanes(bytes), rows)) | std::uint64_t{bits_of(outside(load_lanes(bytes + width), rows))}
                                                           << width);
}

PENSTOCK_AVX2 std::size_t find(std::string_view text, const ByteSet& set) {
  const __m256i rows = load_table(set.rows);
  std::size_t at = 0;
  for (; at + stretch_size <= text.size(); at += stretch_size) {
    if (const std::uint64_t bits = members_of_stretch(text.data() + at, rows); bits != 0) {
      return at + std::countr_zero(bits);
    }
  }
  return at + set.find_in_lanes(text.substr(at));
}

PENSTOCK_AVX2 void mark_runs(std::string_view text, const ByteSet& set, std::size_t size,
                             std::span<std::uint64_t> bits) {
  const __m256i rows = load_table(set.rows);
  ByteMarks marks;
  const std::size_t whole = std::min(bits.size() + 1, text.size() / stretch_size);
  for (std::size_t word = 0; word < whole; ++word) {
    marks[word] = members_of_stretch(text.data() + word * stretch_size, rows);
  }
  set.mark_in_lanes(text.substr(whole * stretch_size), std::span(marks).subspan(whole, bits.size() + 1 - whole));
  erode<Words>(marks, size, bits);
}

/// For each choice of eight bytes, the shuffle that moves the chosen ones to the front.
constexpr auto packings = [] {
  std::array<std::uint64_t, 256> table{};
  for (unsigned kept = 0; kept < table.size(); ++kept) {
    for (unsigned at = 8; at-- > 0;) {
      if ((kept >> at & 1U) != 0) table[kept] = table[kept] << 8U | at;
    }
  }
  return table;
}();

/// Writes 32 bytes at most, the kept ones first.
PENSTOCK_AVX2 void pack(__m256i bytes, std::uint32_t kept, char* out) {
  const __m128i low = _mm256_castsi256_si128(bytes);
  const __m128i high = _mm256_extracti128_si256(bytes, 1);
  const __m128i eights[] = {low, _mm_srli_si128(low, 8), high, _mm_srli_si128(high, 8)};
#pragma GCC unroll 4
  for (const __m128i eight : eights) {
    const __m128i packing = _mm_cvtsi64_si128(static_cast<long long>(packings[kept & 0xFFU]));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(out), _mm_shuffle_epi8(eight, packing));
    out += std::popcount(kept & 0xFFU);
    kept >>= 8U;
  }
}

/// The bytes of the short escapes all differ in this hash, so one shuffle looks them up.
constexpr unsigned slot_of_escape(unsigned byte) { return (byte >> 1U ^ byte >> 3U) & 0xFU; }
struct EscapeSlots {
  std::array<std::uint8_t, 16> written;
  std::array<std::uint8_t, 16> meant;
};
constexpr EscapeSlots escape_slots = [] {
  EscapeSlots slots{};
  slots.written.fill('n');  // Which no byte of another slot equals.
  for (unsigned byte = 0; byte < short_escapes.size(); ++byte) {
    if (short_escapes[byte] == 0) continue;
    slots.written[slot_of_escape(byte)] = byte;
    slots.meant[slot_of_escape(byte)] = short_escapes[byte];
  }
  return slots;
}();

PENSTOCK_AVX2 Kernels::Progress undo_short_escapes(std::string_view text, char* out) {
  static constexpr ByteSet hex_digits = ByteSet::of(is_hex_digit);
  static constexpr ByteSet entity_starts = ByteSet::of(starts_entity_name);
  std::size_t read = 0;
  std::size_t written = 0;
  std::uint32_t carried = 0;  // 1 if the byte at `read` ends an escape that is already undone.
  for (; read + width < text.size(); read += width) {
    const __m256i bytes = load_lanes(text.data() + read);
    const __m256i next = load_lanes(text.data() + read + 1);
    const __m256i slot = (_mm256_srli_epi16(next, 1) ^ _mm256_srli_epi16(next, 3)) & _mm256_set1_epi8(0xF);
    const __m256i backslashes = equal(bytes, '\\');
    const __m256i shorts =
        backslashes & _mm256_cmpeq_epi8(_mm256_shuffle_epi8(load_table(escape_slots.written), slot), next);
    std::uint32_t others = bits_of((backslashes ^ shorts) | equal(bytes, '%') | equal(bytes, '&'));
    if (others != 0) [[unlikely]] {
      others &= ~bits_of((equal(bytes, '%') & outside(next, load_table(hex_digits.rows))) |
                         (equal(bytes, '&') & outside(next, load_table(entity_starts.rows))));
    }
    const std::uint32_t kept = ~(bits_of(shorts) << 1U | carried);
    pack(_mm256_blendv_epi8(bytes, _mm256_shuffle_epi8(load_table(escape_slots.meant), slot), shorts), kept,
         out + written);
    if (others != 0) return {read + std::countr_zero(others), written + std::popcount(kept & ~others & (others - 1))};
    written += std::popcount(kept);
    carried = bits_of(shorts) >> (width - 1);
  }
  read += carried;
  const Kernels::Progress rest = baseline_kernels.undo_short_escapes(text.substr(read), out + written);
  return {read + rest.read, written + rest.written};
}

}  // namespace

constinit const Kernels avx2_kernels = {"avx2", find, mark_runs, undo_short_escapes, nullptr, nullptr};

}  // namespace penstock::redaction

#endif
