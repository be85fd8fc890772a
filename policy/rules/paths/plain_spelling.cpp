#include "policy/rules/paths/plain_spelling.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

// All that Unicode's simple case mappings take into ASCII: dotted I, dotless i, long s and the Kelvin sign.
constexpr std::pair<std::string_view, char> letters[] = {
    {"\xc4\xb0", 'i'}, {"\xc4\xb1", 'i'}, {"\xc5\xbf", 's'}, {"\xe2\x84\xaa", 'k'}};

/// Takes these bytes off the front of the text if it starts with them, each as it is or percent-encoded.
bool take(std::string_view& text, std::string_view bytes) {
  std::string_view rest = text;
  for (const char byte : bytes) {
    const bool is_escaped = rest.size() >= 3 && rest.front() == '%' &&
                            parse_unsigned(rest.substr(1, 2), 16) == static_cast<unsigned char>(byte);
    if (!is_escaped && !rest.starts_with(byte)) return false;
    rest.remove_prefix(is_escaped ? 3 : 1);
  }
  text = rest;
  return true;
}

char take_plain(std::string_view& text) {
  constexpr std::string_view wide_escape = "%u00";
  if (equals_ignoring_case(text.substr(0, wide_escape.size()), wide_escape)) {
    text.remove_prefix(wide_escape.size());
    return '%';
  }
  for (const auto& [bytes, letter] : letters) {
    if (take(text, bytes)) return letter;
  }
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

}  // namespace

std::optional<std::string> plain_spelling_of(std::string_view path) {
  const auto may_start_one = [](char c) { return c == '%' || static_cast<unsigned char>(c) >= 0xc4; };
  if (std::ranges::none_of(path, may_start_one)) return std::nullopt;
  std::string plain;
  for (std::string_view rest = path; !rest.empty();) {
    const auto usual = static_cast<std::size_t>(std::ranges::find_if(rest, may_start_one) - rest.begin());
    plain += rest.substr(0, usual);
    rest.remove_prefix(usual);
    if (!rest.empty()) plain += take_plain(rest);
  }
  return plain.size() < path.size() ? std::optional(std::move(plain)) : std::nullopt;
}

bool is_too_tangled(const PathReadings& path) {
  constexpr std::size_t max_size_of_all_readings = std::size_t{64} << 10U;
  return (path.as_written().size() << std::popcount(path.habits())) > max_size_of_all_readings;
}

}  // namespace penstock::policy
