#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "policy/base/json.hpp"
#include "policy/lint/warnings.hpp"
#include "proxy/cli/commands.hpp"

namespace penstock::cli {

enum class Colour { red = 31, green = 32, yellow = 33 };

/// The text in colour if the stream is a terminal and NO_COLOR is not set, else as it is.
std::string paint(std::FILE* stream, Colour colour, std::string_view text);

/// Says on stderr why a command cannot go on.
Exit fail(std::string_view message);

/// On stderr.
void tell(std::string_view message);
void warn(std::string_view message);
void warn(const policy::Warning& warning);

/// One line on stdout.
void print_json(const boost::json::object& json);
/// Adds the members `file`, `line` and `column`.
boost::json::object with_location(const boost::json::object& json, const policy::Location& location);

/// The command's exit code, unless stdout could not take all of its output.
Exit flush_output(Exit exit);

}  // namespace penstock::cli
