#pragma once

#include <optional>
#include <string>

namespace penstock::sandbox {

enum class Syntax {
  lines,  // One setting to a line: INI, TOML, YAML and Java's properties.
  xml,
  json,
  shell,
};

/// A file of settings without those whose names say that they are secret, and without the logins in its URLs. A value
/// that only refers to a variable stays. A file with no token comes back unchanged. Empty if it cannot be understood.
std::optional<std::string> without_tokens(std::string text, Syntax syntax);

}  // namespace penstock::sandbox
