#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// ASCII in UTF-16 or UTF-32. Between its first character and its last, both byte orders look the same.
struct WideText {
  std::size_t begin;  // The offset of the first character's byte.
  std::size_t size;   // In characters.
  std::size_t unit;   // 2 or 4.

  void narrow(std::string_view text, std::string& out) const;
  /// Moves the hits from `first` on out of the narrowed text. Each becomes one for each character, so that a mask
  /// spares the zeros and is stars in the same encoding.
  void to_written(Hits& hits, std::size_t first) const;
};

/// Replaces the contents of `found` with those that are long enough to hold a known secret.
void find_wide_texts(std::string_view text, std::vector<WideText>& found);

/// How many bytes at the end of the text may be the start of a word in UTF-16 or UTF-32.
std::size_t size_of_last_wide_word(std::string_view text);

}  // namespace penstock::redaction
