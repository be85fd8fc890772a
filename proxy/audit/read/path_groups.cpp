#include "proxy/audit/read/path_groups.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "policy/base/text.hpp"

namespace penstock::reports {
namespace {

using Segments = std::vector<std::string>;

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_depth = 16;
constexpr std::size_t max_segment_size = 128;
constexpr std::size_t most_siblings = 4;
constexpr std::size_t most_globs = 12;

bool is_hex(char c) { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f'); }

Segments split(std::string_view path) {
  Segments segments;
  for (std::size_t start = 1; start <= path.size(); start += segments.back().size() + 1) {
    segments.emplace_back(path.substr(start, path.find('/', start) - start));
  }
  return segments;
}

/// Nothing is kept after a `**`.
std::string join(const Segments& segments) {
  std::string glob;
  for (const std::string& segment : segments) {
    glob.append("/").append(segment);
    if (segment == "**") break;
  }
  return glob;
}

/// An upstream may read some segments as none or as several, and a rule must match every reading.
std::string wildcard_for(std::string_view segment) {
  const std::string lower = lower_case(segment);
  const bool is_one = !segment.empty() && lower.find_first_of(";\\") == npos && lower.find("%2f") == npos &&
                      lower.find("%5c") == npos && lower.find("%3b") == npos;
  return is_one && lower.find("**") == npos ? "*" : "**";
}

bool looks_random(std::string_view word) {
  if (std::ranges::none_of(word, is_digit)) return false;
  return word.size() >= 16 || (word.size() >= 7 && std::ranges::all_of(word, is_hex));
}

bool has_version(std::string_view segment) {
  const bool names_an_api = segment.size() == 4 && segment.starts_with('v');  // v1.0
  for (std::size_t dot = 1; !names_an_api && dot + 1 < segment.size(); ++dot) {
    if (segment[dot] == '.' && is_digit(segment[dot - 1]) && is_digit(segment[dot + 1])) return true;
  }
  return false;
}

bool varies(std::string_view segment) {
  if (segment.empty()) return false;
  if (std::ranges::all_of(segment.substr(0, segment.find('.')), is_digit) && is_digit(segment.front())) return true;
  for (std::string_view rest = segment; !rest.empty();) {
    const auto size = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_alphanumeric) - rest.begin());
    if (looks_random(rest.substr(0, size))) return true;
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
  return has_version(segment);
}

/// ".tgz", or nothing.
std::string_view extension_of(std::string_view segment) {
  const std::string_view extension = segment.substr(std::min(segment.rfind('.'), segment.size()));
  const bool is_one = extension.size() > 1 && extension.size() <= 9 && is_letter(extension[1]) &&
                      std::ranges::all_of(extension.substr(1), is_alphanumeric);
  return is_one ? extension : "";
}

Segments writable_segments(std::string_view path) {
  const std::size_t cut = path.rfind("...[cut from ");
  Segments segments = split(path.substr(0, cut));
  if (cut != npos) segments.back() = "**";
  if (segments.size() > max_depth) {
    segments.resize(max_depth);
    segments.back() = "**";
  }
  for (std::string& segment : segments) {
    if (segment == "**") continue;
    if (segment.size() > max_segment_size || segment.find_first_of("* ") != npos || printable(segment) != segment) {
      std::ranges::replace(segment, '*', 'x');
      segment = wildcard_for(segment);
    }
  }
  return segments;
}

void merge_siblings(std::vector<Segments>& paths, std::size_t depth) {
  const auto parent_of = [&](const Segments& path) {
    return Segments(path.begin(), path.begin() + std::ptrdiff_t(depth));
  };
  std::map<Segments, std::set<std::string>> children;
  for (const Segments& path : paths) {
    if (path.size() > depth) children[parent_of(path)].insert(path[depth]);
  }
  for (Segments& path : paths) {
    if (path.size() <= depth || path[depth].empty()) continue;
    const std::set<std::string>& siblings = children[parent_of(path)];
    if (siblings.size() > most_siblings) path[depth] = wildcard_for(path[depth]);
  }
}

Globs cut_at(const std::vector<Segments>& paths, std::size_t depth) {
  Globs globs;
  for (Segments path : paths) {
    if (path.size() > depth) path[depth] = "**";
    globs.insert(join(path));
  }
  const Globs all = globs;
  std::erase_if(globs, [&](const std::string& glob) {
    for (std::size_t end = 0; end != npos; end = glob.find('/', end + 1)) {
      if (const std::string wider = glob.substr(0, end) + "/**"; wider != glob && all.contains(wider)) return true;
    }
    return all.contains(glob + "/**");
  });
  return globs;
}

}  // namespace

std::string exact_glob(std::string_view path) { return join(writable_segments(path)); }

std::string general_glob(std::string_view path) {
  Segments segments = writable_segments(path);
  for (std::string& segment : segments) {
    if (varies(segment) && wildcard_for(segment) == "*") segment = "*" + std::string(extension_of(segment));
  }
  return join(segments);
}

Globs grouped(const Globs& globs) {
  std::vector<Segments> paths;
  paths.reserve(globs.size());
  for (const std::string& glob : globs) paths.push_back(split(glob));
  for (std::size_t depth = 0; depth < max_depth; ++depth) merge_siblings(paths, depth);
  for (std::size_t depth = max_depth;; --depth) {
    if (Globs fewer = cut_at(paths, depth); fewer.size() <= most_globs) return fewer;
  }
}

}  // namespace penstock::reports
