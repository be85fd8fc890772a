#pragma once

#include <string>
#include <string_view>

#include "policy/yaml/mistake.hpp"

// The characters of a policy, before and beside YAML: encodings, and what editors and web pages slip in.
namespace penstock::policy::loader {

/// UTF-8 with LF line ends and no byte-order mark. Lines keep their numbers.
std::string normalise_source(std::string_view bytes);

/// Fails on a value that is not UTF-8, or an unquoted one with typographic quotes or spaces that cannot be seen.
void check_characters(std::string_view value, bool quoted, Position position);

/// Fails with the likely cause of yaml-cpp's complaint, which is often on an earlier line.
[[noreturn]] void fail_on_syntax(std::string_view source, Position position, std::string_view complaint);

}  // namespace penstock::policy::loader
