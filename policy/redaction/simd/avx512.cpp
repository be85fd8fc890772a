// The kernels for AVX-512 with VBMI2, which looks 64 bytes up in a table of 128, or packs them, in one step.
#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include <immintrin.h>

#include "policy/redaction/simd/erosion.hpp"
#include "policy/redaction/simd/kernels.hpp"

// Not a flag for the file, which would reach the inline functions that it shares with others.
#define PENSTOCK_AVX512 [[gnu::target("avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")]]

namespace penstock::redaction {
namespace {

using Bytes = std::uint8_t __attribute__((vector_size(64)));
using Words = std::uint64_t __attribute__((vector_size(64)));
constexpr std::size_t width = 64;

/// A bit for each lane that the text has, from `at` on.
PENSTOCK_AVX512 std::uint64_t lanes_within(std::size_t size, std::size_t at) {
  return _bzhi_u64(~0ULL, std::min(size - std::min(size, at), width));
}

/// Unless `is_whole`, zeros stand for what is past the end, which is not read.
template <bool is_whole>
PENSTOCK_AVX512 __m512i load_lanes(std::string_view text, std::size_t at) {
  if (is_whole) return _mm512_loadu_si512(text.data() + at);
  return _mm512_maskz_loadu_epi8(lanes_within(text.size(), at), text.data() + std::min(at, text.size()));
}

/// By each lane's low seven bits.
PENSTOCK_AVX512 __m512i look_up(const std::uint8_t* table, __m512i bytes) {
  return _mm512_permutex2var_epi8(_mm512_loadu_si512(table), bytes, _mm512_loadu_si512(table + width));
}

PENSTOCK_AVX512 std::uint64_t equal(__m512i bytes, char byte) {
  return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(byte));
}

PENSTOCK_AVX512 __m512i rows_of(const ByteSet& set) {
  return _mm512_maskz_broadcast_i32x4(0xFFFF, _mm_loadu_si128(reinterpret_cast<const __m128i*>(set.rows.data())));
}

PENSTOCK_AVX512 std::uint64_t members(__m512i bytes, __m512i rows) {
  const __m512i bits = _mm512_set1_epi64(static_cast<long long>(0x8040201008040201));
  const __m512i bit = _mm512_maskz_permutexvar_epi8(~0ULL, _mm512_srli_epi16(bytes, 4), bits);
  return _mm512_test_epi8_mask(_mm512_shuffle_epi8(rows, bytes), bit);
}

PENSTOCK_AVX512 std::uint64_t last_members(std::string_view text, std::size_t at, __m512i rows) {
  return members(load_lanes<false>(text, at), rows) & lanes_within(text.size(), at);
}

PENSTOCK_AVX512 std::size_t find(std::string_view text, const ByteSet& set) {
  const __m512i rows = rows_of(set);
  std::size_t at = 0;
#pragma GCC unroll 2
  for (; at + width < text.size(); at += width) {
    if (const std::uint64_t bits = members(load_lanes<true>(text, at), rows); bits != 0) {
      return at + std::countr_zero(bits);
    }
  }
  return std::min(text.size(), at + std::countr_zero(last_members(text, at, rows)));
}

PENSTOCK_AVX512 void mark_runs(std::string_view text, const ByteSet& set, std::size_t size,
                               std::span<std::uint64_t> bits) {
  const __m512i rows = rows_of(set);
  ByteMarks marks;
  std::uint64_t* next = marks.data();
  const std::size_t end = (bits.size() + 1) * width;
  const std::size_t whole_end = std::min(end, text.size() / width * width);
  std::size_t at = 0;
#pragma GCC unroll 4
  for (; at < whole_end; at += width) *next++ = members(load_lanes<true>(text, at), rows);
  for (; at < end; at += width) *next++ = at < text.size() ? last_members(text, at, rows) : 0;
  erode<Words>(marks, size, bits);
}

/// Undoes the short escapes that start in 64 bytes. Returns the lanes where another escape may start, and counts as
/// written only what comes before those. `carried` is 1 if the first byte ends an escape that is already undone.
template <bool is_whole>
PENSTOCK_AVX512 [[gnu::always_inline]] inline std::uint64_t undo_in_lanes(std::string_view text, std::size_t at,
                                                                          std::uint64_t& carried, char*& out) {
  static constexpr ByteSet hex_digits = ByteSet::of(is_hex_digit);
  static constexpr ByteSet entity_starts = ByteSet::of(starts_entity_name);
  const __m512i bytes = load_lanes<is_whole>(text, at);
  const __m512i next = load_lanes<is_whole>(text, at + 1);
  const __m512i meant = look_up(short_escapes.data(), next);
  const std::uint64_t backslashes = equal(bytes, '\\');
  const std::uint64_t shorts = _mm512_mask_test_epi8_mask(backslashes & ~_mm512_movepi8_mask(next), meant, meant);
  const std::uint64_t others = (backslashes & ~shorts) | (equal(bytes, '%') & members(next, rows_of(hex_digits))) |
                               (equal(bytes, '&') & members(next, rows_of(entity_starts)));
  std::uint64_t kept = ~(shorts << 1U | carried);
  _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(kept, _mm512_mask_mov_epi8(bytes, shorts, meant)));
  if (!is_whole) kept &= lanes_within(text.size(), at);
  if (others != 0) [[unlikely]] {
    kept &= ~others & (others - 1);
  }
  out += std::popcount(kept);
  carried = shorts >> (width - 1);
  return others;
}

PENSTOCK_AVX512 Kernels::Progress undo_short_escapes(std::string_view text, char* out) {
  char* next = out;
  std::uint64_t carried = 0;
  std::size_t at = 0;
  for (; at + width < text.size(); at += width) {
    if (const std::uint64_t others = undo_in_lanes<true>(text, at, carried, next); others != 0) {
      return {at + std::countr_zero(others), static_cast<std::size_t>(next - out)};
    }
  }
  const std::uint64_t others = undo_in_lanes<false>(text, at, carried, next);
  return {std::min(text.size(), at + std::countr_zero(others)), static_cast<std::size_t>(next - out)};
}

PENSTOCK_AVX512 bool may_fit(const char* text, std::size_t size, const ClassesByOffset& allowed) {
  const std::uint64_t lanes = _bzhi_u64(~0ULL, size);
  const __m512i classes = look_up(byte_classes.data(), _mm512_maskz_loadu_epi8(lanes, text));
  return _mm512_mask_testn_epi8_mask(lanes, classes, _mm512_loadu_si512(allowed.data())) == 0;
}

constexpr AsciiTable counting = [] {
  AsciiTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}();

/// A copy of the text for each offset that the filter reaches.
struct Shifted {
  __m512i from[AnchorFilter::reach];
};

PENSTOCK_AVX512 [[gnu::always_inline]] inline std::uint64_t passes(const Shifted& bytes, const AnchorFilter& filter) {
  __m512i groups = _mm512_set1_epi8(-1);
#pragma GCC unroll 16
  for (std::size_t index = 0; index < AnchorFilter::probes.size(); ++index) {
    const auto [scrambled, mixed, added] = AnchorFilter::probes[index];
    const __m512i of_two = look_up(AnchorFilter::scramble.data(), bytes.from[scrambled]) ^ bytes.from[mixed];
    const Bytes hash = reinterpret_cast<Bytes>(of_two) + reinterpret_cast<Bytes>(bytes.from[added]);
    groups &= look_up(filter.tables[index].data(), reinterpret_cast<__m512i>(hash));
  }
  return _mm512_test_epi8_mask(groups, groups);
}

PENSTOCK_AVX512 void mark_anchors(std::string_view text, const AnchorFilter& __restrict filter,
                                  std::span<std::uint64_t> bits) {
  std::uint64_t* next = bits.data();
  const std::size_t end = bits.size() * width;
  std::size_t at = 0;
  Shifted bytes;
  for (; at < end && at + width + AnchorFilter::reach <= text.size(); at += width) {
#pragma GCC unroll 8
    for (std::size_t by = 0; by < AnchorFilter::reach; ++by) bytes.from[by] = load_lanes<true>(text, at + by);
    *next++ = passes(bytes, filter);
  }
  for (; at < end; at += width) {
    const __m512i first = load_lanes<false>(text, at);
    const __m512i second = load_lanes<false>(text, at + width);
#pragma GCC unroll 8
    for (std::size_t by = 0; by < AnchorFilter::reach; ++by) {
      bytes.from[by] = _mm512_permutex2var_epi8(first, _mm512_loadu_si512(counting.data() + by), second);
    }
    *next++ = passes(bytes, filter) & lanes_within(text.size(), at);
  }
}

}  // namespace

constinit const Kernels avx512_kernels = {"avx512", find, mark_runs, undo_short_escapes, may_fit, mark_anchors};

}  // namespace penstock::redaction

#endif
