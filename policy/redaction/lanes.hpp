#pragma once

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

/// Of one byte, or of each lane.
template <class T>
constexpr auto in_range(T bytes, std::uint8_t low, std::uint8_t high) {
  return static_cast<T>(bytes - low) <= static_cast<std::uint8_t>(high - low);
}

/// The first offset from `at` on whose byte passes the test, or the text's size. The test takes a byte or ByteLanes.
template <class Test>
std::size_t find_byte(std::string_view text, std::size_t at, Test test) {
  for (; at + sizeof(ByteLanes) <= text.size(); at += sizeof(ByteLanes)) {
    const auto passed = std::bit_cast<WordLanes>(test(load<ByteLanes>(text.data() + at)));
    if ((passed[0] | passed[1]) == 0) continue;
    return at + (passed[0] != 0 ? std::countr_zero(passed[0]) : 64 + std::countr_zero(passed[1])) / 8;
  }
  while (at < text.size() && !test(static_cast<std::uint8_t>(text[at]))) ++at;
  return at;
}

/// How many bytes at the end of the text fail the test.
template <class Test>
std::size_t size_after_last(std::string_view text, Test test) {
  std::size_t start = text.size();
  for (; start >= sizeof(ByteLanes); start -= sizeof(ByteLanes)) {
    const auto passed = std::bit_cast<WordLanes>(test(load<ByteLanes>(text.data() + start - sizeof(ByteLanes))));
    if ((passed[0] | passed[1]) == 0) continue;
    return text.size() - start + (passed[1] != 0 ? std::countl_zero(passed[1]) : 64 + std::countl_zero(passed[0])) / 8;
  }
  while (start > 0 && !test(static_cast<std::uint8_t>(text[start - 1]))) --start;
  return text.size() - start;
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
