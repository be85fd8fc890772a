#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/hit.hpp"
#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/byte_set.hpp"

namespace penstock::redaction {

/// A run of base64 this long is an image, a signature or the like. Detectors see only the text that it encodes.
inline constexpr std::size_t long_run_size = 1024;

using DigitValues = std::array<std::uint8_t, 256>;
inline constexpr std::uint8_t not_a_digit = 0xFF;

constexpr DigitValues values_of(std::string_view alphabet, std::string_view other_alphabet) {
  DigitValues values{};
  values.fill(not_a_digit);
  for (std::size_t i = 0; i < alphabet.size(); ++i) {
    values[static_cast<std::uint8_t>(alphabet[i])] = static_cast<std::uint8_t>(i);
    values[static_cast<std::uint8_t>(other_alphabet[i])] = static_cast<std::uint8_t>(i);
  }
  return values;
}

inline constexpr DigitValues hex_values = values_of("0123456789abcdef", "0123456789ABCDEF");
inline constexpr DigitValues base64_values =
    values_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
              "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

inline constexpr auto is_base64 = [](auto c) {
  return either(in_range(static_cast<decltype(c)>(c | 0x20), 'a', 'z'), in_range(c, '/', '9'), c == '+', c == '-',
                c == '_');
};
inline constexpr auto ends_base64 = [](auto c) { return is_base64(c) == 0; };
inline constexpr ByteSet base64_digits = ByteSet::of(is_base64);

/// The end of the run of base64 that goes on at this offset.
std::size_t end_of_base64(std::string_view text, std::size_t at);
/// Whether the base64 that adjoins these bytes of the text is a long run.
bool is_in_long_run(std::string_view text, std::size_t begin, std::size_t end);

/// Part of a run that is base64 or hex of ASCII text.
struct EncodedText {
  std::size_t begin;
  std::size_t end;
  unsigned bits_per_digit;

  void decode(std::string_view text, std::string& out) const;
  /// The offset of the decoded byte in which the digit at this offset starts.
  std::size_t to_decoded(std::size_t offset) const { return (offset - begin) * bits_per_digit / 8; }
  /// Moves a hit from the decoded bytes to the digits that carry them.
  void to_written(Hit& hit) const;
};

/// A whole run of base64 digits.
struct Run {
  std::size_t begin;
  std::size_t end;
};
inline constexpr std::size_t min_run_size = 24;  // Shorter than any key in base64.

/// Replaces the contents of `found` with the runs of at least this size.
void find_runs(std::string_view text, std::size_t min_size, std::vector<Run>& found);

/// Replaces the contents of `found`. The runs are the text's of min_run_size.
void find_encoded_texts(std::string_view text, std::span<const Run> runs, std::vector<EncodedText>& found);

}  // namespace penstock::redaction
