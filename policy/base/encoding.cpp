#include "policy/base/encoding.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "policy/base/text.hpp"

namespace penstock {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr char32_t replacement_character = 0xfffd;

constexpr std::uint8_t byte_of(char c) { return static_cast<std::uint8_t>(c); }

constexpr auto plain_in_json = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = ' '; c <= '~'; ++c) table[c] = c != '"' && c != '\\';
  return table;
}();

// Removes one UTF-8 sequence from `rest`, or one byte if no valid sequence starts there.
char32_t take_code_point(std::string_view& rest) {
  const std::uint8_t lead = byte_of(rest.front());
  rest.remove_prefix(1);
  if (lead < 0x80) return lead;

  const std::size_t following = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc0 || lead > 0xf4 || rest.size() < following) return replacement_character;
  char32_t point = lead & (0x3fU >> following);
  for (const char c : rest.substr(0, following)) {
    if ((byte_of(c) & 0xc0) != 0x80) return replacement_character;
    point = point << 6 | (byte_of(c) & 0x3fU);
  }
  constexpr std::array<char32_t, 4> smallest{0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
  if (point < smallest[following] || point > 0x10ffff || is_surrogate) return replacement_character;
  rest.remove_prefix(following);
  return point;
}

void append_utf16_escape(std::string& out, char32_t unit) {
  out += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) out += hex_digits[unit >> shift & 0xf];
}

void append_json_escape(std::string& out, char32_t point) {
  constexpr std::u32string_view with_short_escape = U"\"\\\n\r\t";
  constexpr std::string_view short_escapes = "\"\\nrt";
  if (const auto index = with_short_escape.find(point); index != std::u32string_view::npos) {
    out += '\\';
    out += short_escapes[index];
  } else if (point < 0x10000) {
    append_utf16_escape(out, point);
  } else {
    append_utf16_escape(out, 0xd800 + ((point - 0x10000) >> 10));
    append_utf16_escape(out, 0xdc00 + (point & 0x3ff));
  }
}

}  // namespace

void write_hex(std::string_view bytes, char* out) {
  for (const char c : bytes) {
    *out++ = hex_digits[byte_of(c) >> 4];
    *out++ = hex_digits[byte_of(c) & 0xf];
  }
}

std::string hex_encode(std::string_view bytes) {
  std::string text(bytes.size() * 2, '\0');
  write_hex(bytes, text.data());
  return text;
}

std::string short_digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return hex_encode({reinterpret_cast<const char*>(digest.data()), 8});
}

std::string base64_encode(std::string_view bytes) {
  std::string text;
  text.reserve((bytes.size() + 2) / 3 * 4);
  std::uint32_t pending = 0;
  int bits = 0;
  for (const char c : bytes) {
    pending = pending << 8 | byte_of(c);
    for (bits += 8; bits >= 6; bits -= 6) text += base64_digits[pending >> (bits - 6) & 0x3f];
  }
  if (bits > 0) text += base64_digits[pending << (6 - bits) & 0x3f];
  while (text.size() % 4 != 0) text += '=';
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  const std::size_t padding = text.size() - digits.size();
  // OpenSSL would pass over white space at either end, and take `=` anywhere.
  const auto is_digit_of_base64 = [](char c) { return is_alphanumeric(c) || c == '+' || c == '/'; };
  const bool has_bad_end =
      !digits.empty() && !(is_digit_of_base64(digits.front()) && is_digit_of_base64(digits.back()));
  if (text.size() % 4 != 0 || padding > 2 || has_bad_end || digits.find('=') != std::string_view::npos)
    return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      ::EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                        reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size < 0) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string percent_encode(std::string_view bytes) {
  constexpr std::string_view upper_hex_digits = "0123456789ABCDEF";
  std::string text;
  text.reserve(bytes.size());
  for (const char c : bytes) {
    if (is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      text += c;
    } else {
      text += {'%', upper_hex_digits[byte_of(c) >> 4], upper_hex_digits[byte_of(c) & 0xf]};
    }
  }
  return text;
}

std::string percent_decode(std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size());
  while (!text.empty()) {
    const auto escaped = text.front() == '%' && text.size() >= 3 ? parse_unsigned(text.substr(1, 2), 16) : std::nullopt;
    bytes += escaped ? static_cast<char>(*escaped) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  return quoted + '\'';
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size_before = bytes.size();
    // The replacement character itself takes three bytes.
    if (take_code_point(bytes) == replacement_character && bytes.size() + 1 == size_before) return false;
  }
  return true;
}

void append_json_string(std::string& out, std::string_view bytes) {
  out += '"';
  while (!bytes.empty()) {
    std::size_t plain = 0;
    while (plain < bytes.size() && plain_in_json[byte_of(bytes[plain])]) ++plain;
    out += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (!bytes.empty()) append_json_escape(out, take_code_point(bytes));
  }
  out += '"';
}

void append_ascii(std::string& out, std::string_view json) {
  while (!json.empty()) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if(json, [](char c) { return byte_of(c) > '~'; }) - json.begin());
    out += json.substr(0, plain);
    json.remove_prefix(plain);
    if (!json.empty()) append_json_escape(out, take_code_point(json));
  }
}

}  // namespace penstock
