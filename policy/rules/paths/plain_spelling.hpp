#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/rules/paths/path_readings.hpp"

namespace penstock::policy {

/// The path with two oddities spelt the usual way, or nothing if it has neither. One is a letter that becomes ASCII
/// when a server changes its case: to Go, the Kelvin sign in lower case is `k`. The other is the `%u006b` that IIS
/// decodes. What refuses or binds a path must try this spelling too.
std::optional<std::string> plain_spelling_of(std::string_view path);

/// Whether the path is so long, and has so many readings, that to look closely at each would hold up the worker. Assume
/// the worst of it instead.
bool is_too_tangled(const PathReadings& path);

}  // namespace penstock::policy
