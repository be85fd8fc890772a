#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// The compiler's own vector types, which become SSE2 on x86-64 and NEON on ARM with no check at run time.
namespace penstock::redaction {

static_assert(std::endian::native == std::endian::little);

using ByteLanes = std::uint8_t __attribute__((vector_size(16)));
using WordLanes = std::uint64_t __attribute__((vector_size(16)));

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// SSE2 compares signed bytes in one step, and unsigned ones in two.
using SignedLanes = std::int8_t __attribute__((vector_size(16)));
constexpr std::int8_t as_signed(std::uint8_t byte) { return static_cast<std::int8_t>(byte); }
inline SignedLanes as_signed(ByteLanes bytes) { return std::bit_cast<SignedLanes>(bytes); }

/// Of one byte, or of each lane. The range is not all bytes.
template <class T>
constexpr auto in_range(T bytes, std::uint8_t low, std::uint8_t high) {
  return as_signed(static_cast<T>(bytes + static_cast<std::uint8_t>(127 - high))) > as_signed(126 - high + low);
}

/// Of one byte, or of each lane: whether it is ASCII and comes after this character.
template <class T>
constexpr auto is_above(T bytes, char character) {
  return as_signed(bytes) > static_cast<std::int8_t>(character);
}

inline constexpr std::size_t lane_count = sizeof(ByteLanes);
inline constexpr std::size_t stretch_size = 4 * lane_count;

/// A bit for each lane that passed a test.
template <class Passed>
std::uint16_t bits_of_lanes(Passed passed) {
#ifdef __SSE2__
  return __builtin_ia32_pmovmskb128(std::bit_cast<char __attribute__((vector_size(16)))>(passed));
#else
  const WordLanes bits = std::bit_cast<WordLanes>(passed) & 0x8040201008040201;
  return (bits[0] * 0x0101010101010101) >> 56U | (bits[1] * 0x0101010101010101) >> 56U << 8U;
#endif
}

/// A bit for each of up to stretch_size bytes from `at` on, set if it passes the test, which takes a byte or ByteLanes.
template <class Test>
[[gnu::always_inline]] inline std::uint64_t bits_of_stretch(std::string_view text, std::size_t at, Test test) {
  const auto bits_at = [&](std::size_t offset) -> std::uint64_t {
    return bits_of_lanes(test(load<ByteLanes>(text.data() + offset)));
  };
  if (at + stretch_size <= text.size()) {
    return bits_at(at) | bits_at(at + 16) << 16U | bits_at(at + 32) << 32U | bits_at(at + 48) << 48U;
  }
  std::uint64_t bits = 0;
  if (text.size() < lane_count) {
    for (std::size_t i = at; i < text.size(); ++i) {
      bits |= std::uint64_t{test(static_cast<std::uint8_t>(text[i])) != 0} << (i - at);
    }
    return bits;
  }
  for (std::size_t i = at; i < text.size(); i += lane_count) {
    const std::size_t from = std::min(i, text.size() - lane_count);
    bits |= bits_at(from) >> (i - from) << (i - at);
  }
  return bits;
}

/// The first offset from `at` on whose byte passes the test, or the text's size.
template <class Test>
std::size_t find_byte(std::string_view text, std::size_t at, Test test) {
  for (; at < text.size(); at += stretch_size) {
    if (const std::uint64_t bits = bits_of_stretch(text, at, test); bits != 0) return at + std::countr_zero(bits);
  }
  return text.size();
}

/// How many bytes at the end of the text fail the test.
template <class Test>
std::size_t size_after_last(std::string_view text, Test test) {
  std::size_t start = text.size();
  for (; start >= lane_count; start -= lane_count) {
    const std::uint16_t bits = bits_of_lanes(test(load<ByteLanes>(text.data() + start - lane_count)));
    if (bits != 0) return text.size() - start + std::countl_zero(bits);
  }
  return text.size() -
         std::bit_width(bits_of_stretch(text.substr(0, text.size() < lane_count ? start : lane_count), 0, test));
}

/// Joins tests of a byte or of lanes, without a branch.
template <class... T>
constexpr auto either(T... passed) {
  return (... | passed);
}

inline constexpr auto ends_word = [](auto c) { return in_range(c, '!', '~') == 0; };

inline std::string_view last_bytes(std::string_view text, std::size_t count) {
  return count < text.size() ? text.substr(text.size() - count) : text;
}

}  // namespace penstock::redaction
