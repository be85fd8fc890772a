#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::policy {

/// `*` stands for any text, with `/` or not. Every other byte stands for itself.
inline bool matches_glob(std::string_view glob, std::string_view text) {
  const std::size_t first = glob.find('*');
  if (first == std::string_view::npos) return glob == text;
  if (!text.starts_with(glob.substr(0, first))) return false;
  text.remove_prefix(first);
  glob.remove_prefix(first + 1);
  for (std::size_t star = glob.find('*'); star != std::string_view::npos; star = glob.find('*')) {
    const std::size_t found = text.find(glob.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
    glob.remove_prefix(star + 1);
  }
  return text.ends_with(glob);
}

inline bool matches_any_glob(const std::vector<std::string>& globs, std::string_view text) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, text); });
}

}  // namespace penstock::policy
