#pragma once

#include <cstddef>
#include <string_view>

namespace penstock::server {

/// How many members valid JSON spells out, at any depth. The parser keeps only the last of each name.
inline std::size_t members_written(std::string_view json) {
  std::size_t count = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < json.size(); at += json[at] == '\\' ? 2 : 1) {
    if (json[at] == '"') quoted = !quoted;
    if (json[at] == ':' && !quoted) ++count;
  }
  return count;
}

}  // namespace penstock::server
