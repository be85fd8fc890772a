#include "policy/redaction/detectors/validators.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::redaction {
namespace {

using Words = std::initializer_list<std::string_view>;

bool holds_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

bool is_any(std::string_view text, Words words) { return std::ranges::find(words, text) != words.end(); }

bool is_one_byte_repeated(std::string_view text) { return text.find_first_not_of(text[0]) == std::string_view::npos; }

/// `$NAME`, `%s`, `%NAME%` and the like. Patterns already keep braces and angle brackets out.
bool is_substitution(std::string_view text) {
  if (text.starts_with('$') || text.starts_with("%(") || text.find("$(") != std::string_view::npos) return true;
  if ((text.starts_with("__") && text.ends_with("__")) || (text.starts_with('#') && text.ends_with('#'))) return true;
  return text.starts_with('%') && (text.ends_with('%') || !parse_unsigned(text.substr(1, 2), 16));
}

/// Spaces, punctuation and the shapes that hide a password, by how they start in UTF-8.
bool has_wide_punctuation(std::string_view text) {
  return holds_any(text, {"\xC2\xA0", "\xE2\x80", "\xE2\x96", "\xE2\x97", "\xE3\x80", "\xEF\xBC"});
}

/// Whether what looks like a user and a password is a host and the text after it, as in http://host:8080,someone@host.
bool follows_a_host(std::string_view user, std::string_view rest) {
  if (user.starts_with("git@") || user.starts_with('@')) return true;
  const bool may_be_a_host = user == "localhost" || (holds_any(user, {"."}) && !holds_any(user, {"@"}));
  // Chinese and Japanese put no space after a URL. Their characters have three bytes in UTF-8.
  const auto starts_three_bytes = [](char c) { return static_cast<std::uint8_t>(c) >= 0xE0; };
  if (may_be_a_host && std::ranges::any_of(user, starts_three_bytes)) return true;
  const auto digits = rest.find_first_not_of("0123456789");
  if (digits == 0 || digits > 5) return false;
  return is_any(rest.substr(digits, 1), {",", ";", "&", ")"}) ||
         (may_be_a_host && (rest[digits] == '#' || !is_ascii(rest[digits])));
}

struct CardRange {
  std::string_view first;
  std::string_view last;
  std::size_t fewest_digits;
  std::size_t most_digits;
};

constexpr auto card_ranges = std::to_array<CardRange>({
    {"4", "4", 16, 16},        // Visa. Its old 13-digit form is left out: timestamps and barcodes have that length.
    {"4", "4", 19, 19},        // Visa
    {"51", "55", 16, 16},      // Mastercard
    {"2221", "2720", 16, 16},  // Mastercard
    {"34", "34", 15, 15},      // American Express
    {"37", "37", 15, 15},      // American Express
    {"6011", "6011", 16, 19},  // Discover
    {"644", "659", 16, 19},    // Discover
    {"3528", "3589", 16, 19},  // JCB
    {"300", "305", 14, 14},    // Diners Club
    {"36", "36", 14, 16},      // Diners Club
    {"38", "39", 14, 14},      // Diners Club
    {"62", "62", 16, 19},      // UnionPay
    {"2200", "2204", 16, 19},  // Mir
});

bool passes_luhn(std::string_view digits) {
  int sum = 0;
  bool doubled = digits.size() % 2 == 0;
  for (const char digit : digits) {
    const int value = (digit - '0') * (doubled ? 2 : 1);
    sum += value / 10 + value % 10;
    doubled = !doubled;
  }
  return sum % 10 == 0;
}

}  // namespace

bool is_plausible_key(std::string_view /*match*/, std::string_view secret) {
  constexpr std::size_t tail_size = 16;
  if (is_one_byte_repeated(secret.substr(secret.size() - std::min(secret.size(), tail_size)))) return false;
  if (std::ranges::none_of(secret, [](char c) { return is_digit(c) || to_lower(c) != c; })) return false;
  return !holds_any(secret, {"xxxxxxxx", "XXXXXXXX", "00000000", "EXAMPLE", "example", "placeholder", "PLACEHOLDER",
                             "REDACTED", "your-", "your_", "YOUR-", "YOUR_"});
}

bool has_capital(std::string_view match, std::string_view secret) {
  return is_plausible_key(match, secret) && std::ranges::any_of(secret, [](char c) { return to_lower(c) != c; });
}

bool is_jwt(std::string_view /*match*/, std::string_view secret) {
  const bool is_long = secret.size() >= long_token_size;
  const std::size_t dot = secret.find('.');
  const bool has_dot = dot != std::string_view::npos;
  if (!is_long && (!has_dot || secret.find('.', dot + 1) == std::string_view::npos)) return false;
  std::string encoded(take_until(secret, '.'));
  if (!has_dot) encoded.resize(long_token_size);
  std::ranges::replace(encoded, '-', '+');
  std::ranges::replace(encoded, '_', '/');
  encoded.append((4 - encoded.size() % 4) % 4, '=');
  const auto decoded = base64_decode(encoded);
  if (!decoded) return false;
  // Only a chain of certificates makes a header so long. A public key in JSON may hold one too.
  if (!has_dot) return holds_any(*decoded, {R"("x5c")"}) && !holds_any(*decoded, {R"("kty")"});

  constexpr std::string_view key = R"("alg")";
  const std::string_view header = trim(*decoded);
  const auto at = header.find(key);
  return header.starts_with('{') && header.ends_with('}') && at != std::string_view::npos &&
         trim(header.substr(at + key.size())).starts_with(':');
}

bool is_url_password(std::string_view match, std::string_view secret) {
  if (is_substitution(secret) || is_one_byte_repeated(secret)) return false;
  const bool is_tag = match.ends_with(':');  // As in docker://alpine:3.18@sha256:...
  if (is_tag || has_wide_punctuation(match)) return false;
  match.remove_prefix(std::string_view("://").size());
  const std::string_view user = take_until(match, ':');
  if (follows_a_host(user, secret) || equals_ignoring_case(user, secret)) return false;
  // Most likely another language's word for a password.
  if (!std::ranges::all_of(secret, is_ascii) && std::ranges::none_of(secret, is_alphanumeric)) return false;

  const std::string password = lower_case(percent_decode(secret));
  if (holds_any(password, {"***", "...", "xxxxx", "example", "placeholder", "redacted"})) return false;
  if (is_any(password, {"bar", "baz", "test", "pwd", "pat", "key", "changeme", "x-oauth-basic", "1234", "123456"})) {
    return false;
  }
  return std::ranges::any_of(password, is_digit) ||
         !holds_any(password, {"pass", "secret", "token", "apikey", "_key", "-key", "_pwd", "contrase", "密码"});
}

bool is_card_number(std::string_view /*match*/, std::string_view secret) {
  std::string digits(secret);
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  const auto is_issued = [&](const CardRange& range) {
    const auto prefix = std::string_view(digits).substr(0, range.first.size());
    return prefix >= range.first && prefix <= range.last && digits.size() >= range.fewest_digits &&
           digits.size() <= range.most_digits;
  };
  return std::ranges::any_of(card_ranges, is_issued) && passes_luhn(digits);
}

bool is_iban(std::string_view /*match*/, std::string_view secret) {
  int remainder = 0;
  for (const std::string_view part : {secret.substr(4), secret.substr(0, 4)}) {
    for (const char c : part) {
      if (c == ' ') continue;
      remainder = (is_digit(c) ? remainder * 10 + (c - '0') : remainder * 100 + (c - 'A' + 10)) % 97;
    }
  }
  return remainder == 1;
}

bool is_social_security_number(std::string_view /*match*/, std::string_view secret) {
  const std::string_view area = take_until(secret, '-');
  const std::string_view group = take_until(secret, '-');
  return area != "000" && area != "666" && !area.starts_with('9') && group != "00" && secret != "0000";
}

bool is_email_address(std::string_view /*match*/, std::string_view secret) {
  if (holds_any(secret, {"..", ".@"}) || secret.starts_with("git@")) return false;
  return !is_any(secret.substr(secret.rfind('.') + 1),
                 {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "tgz", "patch", "service"});
}

}  // namespace penstock::redaction
