#include "policy/redaction/spellings.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/redaction/decoders/unescaper.hpp"

namespace penstock::redaction {
namespace {

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

/// The digits that the text alone decides, when `lead` other bytes come before it in its group of three.
std::string base64_core(std::string_view text, std::size_t lead) {
  const std::size_t first = (lead * 8 + 5) / 6;
  return base64_encode(std::string(lead, '\0').append(text)).substr(first, (lead + text.size()) * 8 / 6 - first);
}

/// The text is valid UTF-8.
std::u32string code_points_of(std::string_view text) {
  std::u32string points;
  for (const char c : text) {
    const auto byte = static_cast<std::uint8_t>(c);
    const int ones = std::countl_one(byte);
    if (ones != 1) points.push_back(0);
    points.back() = points.back() << 6U | (byte & (0x7FU >> ones));
  }
  return points;
}

std::u32string with_surrogates(const std::u32string& points) {
  std::u32string units;
  for (const char32_t point : points) {
    if (point > 0xFFFF) units.push_back(0xD800 + ((point - 0x10000) >> 10U));
    units.push_back(point > 0xFFFF ? 0xDC00 + (point & 0x3FFU) : point);
  }
  return units;
}

std::string bytes_of(const std::u32string& units, unsigned unit_size, std::endian order) {
  std::string bytes;
  for (const char32_t unit : units) {
    for (unsigned i = 0; i < unit_size; ++i) {
      bytes.push_back(static_cast<char>(unit >> 8 * (order == std::endian::little ? i : unit_size - 1 - i)));
    }
  }
  return bytes;
}

}  // namespace

std::vector<Secret> spellings_of(const Secret& secret) {
  const std::string_view text = secret.reveal();
  std::vector<Secret> spellings = {secret};
  const auto add = [&](std::string_view spelling) {
    const auto same = [&](const Secret& old) { return old.matches(spelling); };
    if (std::ranges::none_of(spellings, same)) spellings.emplace_back(spelling);
  };

  // The proxy itself respells text before it is masked: it lowers a host name, and escapes what a message quotes.
  const auto fits_a_host = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  if (std::ranges::all_of(text, fits_a_host)) add(lower_case(text));
  add(printable(text));

  add(Unescaper().unescape(text));             // What looks like an escape in a secret is undone with the real ones.
  add(replaced(std::string(text), ' ', '+'));  // In a form.
  add(hex_encode(text));
  add(upper_case(hex_encode(text)));
  for (std::size_t lead = 0; lead < 3; ++lead) {
    const std::string digits = base64_core(text, lead);
    add(digits);
    add(replaced(replaced(digits, '+', '-'), '/', '_'));
  }
  // ASCII in UTF-16 or UTF-32 is narrowed in the text instead.
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; }) && is_utf8(text)) {
    const std::u32string points = code_points_of(text);
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      add(bytes_of(with_surrogates(points), 2, order));
      add(bytes_of(points, 4, order));
    }
  }
  return spellings;
}

}  // namespace penstock::redaction
