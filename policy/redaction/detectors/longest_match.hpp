#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "policy/base/text.hpp"

namespace penstock::redaction {

/// The most bytes that a catalogue pattern can match, worked out while compiling. It reads only the syntax that the
/// catalogue uses, and gives `unbounded` or more for a repeat with no upper bound.
class LongestMatch {
 public:
  static constexpr std::size_t unbounded = 1U << 16U;

  static consteval std::size_t of(std::string_view pattern) { return LongestMatch(pattern).alternatives(); }

 private:
  constexpr explicit LongestMatch(std::string_view pattern) : next_(pattern.data()), end_(next_ + pattern.size()) {}

  constexpr bool take(char c) {
    if (next_ == end_ || *next_ != c) return false;
    ++next_;
    return true;
  }

  constexpr std::size_t alternatives() {
    std::size_t longest = 0;
    std::size_t current = 0;
    while (next_ != end_ && !take(')')) {
      if (take('|')) current = 0;
      const std::size_t size = atom();
      current += size * repeats();
      longest = std::max(longest, current);
    }
    return longest;
  }

  constexpr std::size_t atom() {
    if (take('(')) {
      if (take('?')) {
        while (!take(':')) ++next_;
      }
      return alternatives();
    }
    if (take('[')) {
      while (!take(']')) skip_character();
    } else {
      skip_character();
    }
    return 1;
  }

  constexpr void skip_character() { next_ += *next_ == '\\' ? 2 : 1; }

  constexpr std::size_t repeats() {
    if (take('*') || take('+')) return unbounded;
    if (take('?') || !take('{')) return 1;
    std::size_t most = 0;
    for (; !take('}'); ++next_) most = is_digit(*next_) ? most * 10 + static_cast<std::size_t>(*next_ - '0') : 0;
    return most == 0 ? unbounded : most;
  }

  const char* next_;
  const char* end_;
};

}  // namespace penstock::redaction
