#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"

namespace penstock {

/// Adds NAME=VALUE to an application/x-www-form-urlencoded body.
void append_form_field(std::string& form, std::string_view name, std::string_view value);

/// RFC 3339, in whole seconds: 2026-01-02T03:04:05Z.
std::string format_iso_time(WallTime time);
/// RFC 3339, with any fraction and offset, from 1970 to 2200.
std::optional<WallTime> parse_iso_time(std::string_view text);

}  // namespace penstock
