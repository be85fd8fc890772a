#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace penstock {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }
constexpr bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

template <std::size_t... Sizes>
bool is_among(std::string_view text, const char (&... words)[Sizes]) {
  return (... || (text == std::string_view(words, Sizes - 1)));
}

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() &&
         std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return to_lower(x) == to_lower(y); });
}

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// Without leading and trailing spaces, tabs and line ends.
std::string_view trim(std::string_view text);

/// Removes the text up to the first separator, and the separator, from `rest`. Returns that text.
std::string_view take_until(std::string_view& rest, char separator);

/// Not empty, and only ASCII letters, digits and `punctuation`.
bool is_made_of(std::string_view text, std::string_view punctuation);

/// An HTTP token (RFC 9110 5.6.2), as a method or a field name is.
bool is_token(std::string_view text);

/// Digits only: no sign, space or prefix. Empty on overflow.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

/// Untrusted bytes made fit for a message: whatever is not printable ASCII becomes \xNN.
std::string printable(std::string_view bytes);

/// The system's words for an errno value.
std::string describe_errno(int error_number);

}  // namespace penstock
