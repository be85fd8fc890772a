#pragma once

#include <cstddef>
#include <string_view>

// What a pattern cannot check. Each takes a match of its detector's pattern and the captured part, and keeps no state.
namespace penstock::redaction {

/// A match of this size is only the start of a token, which is masked to its end without the pattern.
inline constexpr std::size_t long_token_size = 2048;

/// Not what documentation puts in a key's place: a run of x or 0, the word "example", or lower-case words.
bool is_plausible_key(std::string_view match, std::string_view secret);

/// A plausible key that is no hash in lower-case hex.
bool has_capital(std::string_view match, std::string_view secret);

/// The header is a JSON object that names `alg`, and there is a signature. Of a long token, the start must do.
bool is_jwt(std::string_view match, std::string_view secret);

/// Not a variable, a format field, a mask, the user's name again, or a word such as "password".
bool is_url_password(std::string_view match, std::string_view secret);

/// An issuer's prefix, a length which that issuer uses, and the Luhn check digit.
bool is_card_number(std::string_view match, std::string_view secret);

/// The mod 97 check of ISO 13616.
bool is_iban(std::string_view match, std::string_view secret);

/// No part is one that is never assigned.
bool is_social_security_number(std::string_view match, std::string_view secret);

/// Not an SSH remote, a file such as icon@2x.png, or a name with misplaced dots.
bool is_email_address(std::string_view match, std::string_view secret);

}  // namespace penstock::redaction
