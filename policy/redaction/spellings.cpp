#include "policy/redaction/spellings.hpp"

#include <algorithm>
#include <string>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/redaction/unescaper.hpp"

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

}  // namespace

std::vector<Secret> spellings_of(const Secret& secret) {
  const std::string_view text = secret.reveal();
  std::vector<Secret> spellings = {secret};
  const auto add = [&](std::string_view spelling) {
    const auto same = [&](const Secret& old) { return old.matches(spelling); };
    if (std::ranges::none_of(spellings, same)) spellings.emplace_back(spelling);
  };

  // The proxy itself respells text before it is masked: it lowers a host name, and escapes what a message quotes.
  const auto fits_a_host = [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.'; };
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
  return spellings;
}

}  // namespace penstock::redaction
