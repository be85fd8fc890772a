#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace penstock {

/// Lower case.
std::string hex_encode(std::string_view bytes);
/// The same without allocating: `out` has room for two digits a byte.
void write_hex(std::string_view bytes, char* out);

/// 16 hex digits of the SHA-256, to name a file after a text.
std::string short_digest(std::string_view text);

/// The standard alphabet, padded.
std::string base64_encode(std::string_view bytes);
std::optional<std::string> base64_decode(std::string_view text);

/// Escapes all but the unreserved characters of RFC 3986.
std::string percent_encode(std::string_view bytes);
/// A percent sign that starts no escape stays as it is.
std::string percent_decode(std::string_view text);

/// One word for a POSIX shell, in single quotes.
std::string shell_quoted(std::string_view text);

bool is_utf8(std::string_view bytes);

/// Appends a quoted JSON string of printable ASCII, whatever the bytes are. Invalid UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view bytes);
/// Appends JSON text, with the same escapes for what is not ASCII.
void append_ascii(std::string& out, std::string_view json);

}  // namespace penstock
