#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace penstock::redaction {

inline constexpr std::size_t max_entity_size = 10;

/// The code point of what stands between `&` and `;`: a number, or the name of a character of ASCII or Latin-1.
std::optional<int> value_of_entity(std::string_view entity);

}  // namespace penstock::redaction
