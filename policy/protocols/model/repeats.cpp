#include "policy/protocols/model/repeats.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "policy/base/text.hpp"

namespace penstock::protocols {
namespace {

bool is_word(char c) { return is_letter(c) || is_digit(c); }

bool is_distinctive(std::string_view value) {
  const bool is_plain_word =
      value.size() < 20 && std::ranges::all_of(value, [](char c) { return is_letter(c) || c == '_'; });
  return value.size() >= 6 && !is_plain_word && value.find_first_not_of("+-.,:[]{} ") != std::string_view::npos;
}

/// Of the byte or the escape that starts there.
std::size_t size_of_unit(std::string_view json, std::size_t at) {
  if (json[at] != '\\') return 1;
  return json[at + 1] == 'u' ? 6 : 2;
}

/// Zero, which no value has, unless the escape is of a slash or is ASCII in hexadecimal.
char meaning_of(std::string_view escape) {
  if (escape == "\\/") return '/';
  const std::uint64_t unit = parse_unsigned(escape.substr(2), 16).value_or(0);
  return static_cast<char>(unit < 0x80 ? unit : 0);
}

/// One byte for each unit: what it stands for in a string, and zero outside one.
std::string strings_of(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  bool is_in_a_string = false;
  for (std::size_t at = 0; at < json.size(); at += size_of_unit(json, at)) {
    const char c = json[at];
    if (c == '"') is_in_a_string = !is_in_a_string;
    text += c == '\\' ? meaning_of(json.substr(at, size_of_unit(json, at))) : is_in_a_string ? c : '\0';
  }
  return text;
}

/// A short value may be the start of a longer word, and a number part of a name or an id, as in `bash_20250124`.
bool stands_apart(std::string_view value, char before, char after) {
  if (value.size() >= 12) return true;
  const bool is_joined = is_word(before) || before == '_' || before == '-' || before == '.';
  return !is_word(after) && !(is_joined && std::ranges::all_of(value, is_digit));
}

/// For each unit, whether it is part of a value.
std::vector<bool> covered_by(std::string_view json, const std::vector<std::string_view>& values) {
  const std::string text = strings_of(json);
  std::vector<bool> covered(text.size());
  for (const std::string_view value : values) {
    for (std::size_t from = 0;;) {
      const void* found = ::memmem(text.data() + from, text.size() - from, value.data(), value.size());
      if (found == nullptr) break;
      const std::size_t at = static_cast<const char*>(found) - text.data();
      from = at + value.size();
      if (stands_apart(value, at == 0 ? '\0' : text[at - 1], text[from]))
        std::fill_n(covered.begin() + static_cast<std::ptrdiff_t>(at), value.size(), true);
    }
  }
  return covered;
}

}  // namespace

std::vector<std::string_view> repeats_in(std::string_view json, const std::vector<Secret>& values) {
  std::vector<std::string_view> wanted, repeats;
  for (const Secret& value : values) {
    if (is_distinctive(value.reveal())) wanted.push_back(value.reveal());
  }
  if (wanted.empty()) return repeats;
  std::size_t at = 0, begin = 0;
  bool is_open = false;
  for (const bool is_covered : covered_by(json, wanted)) {
    if (is_covered && !is_open) begin = at;
    if (!is_covered && is_open) repeats.push_back(json.substr(begin, at - begin));
    is_open = is_covered;
    at += size_of_unit(json, at);
  }
  return repeats;
}

}  // namespace penstock::protocols
