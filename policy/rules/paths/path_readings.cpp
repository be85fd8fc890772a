#include "policy/rules/paths/path_readings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

constexpr auto npos = std::string_view::npos;

/// Each proxy in front of an upstream may decode once more. Deeper nesting than this is refused.
constexpr int max_decodings = 8;
/// Of all of a path's readings together, which bounds the time that one decision takes.
constexpr std::size_t max_size_to_read = 256 * 1024;
constexpr std::size_t max_readings = 2 * PathReadings::drops_single_dots;

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
bool is_separator(char c) { return c == '/' || c == '\\'; }

bool has_dot_segment(std::string_view decoded) {
  for (auto dot = decoded.find('.'); dot != npos; dot = decoded.find('.', dot + 1)) {
    if (dot == 0 || !is_separator(decoded[dot - 1])) continue;
    std::size_t end = dot + (decoded.substr(dot).starts_with("..") ? 2 : 1);
    // Windows ignores trailing spaces, and an upstream that parses again ends the segment at any of ";?#".
    while (end < decoded.size() && (decoded[end] == ' ' || is_control(decoded[end]))) ++end;
    if (end == decoded.size() || std::string_view("/\\;?#").find(decoded[end]) != npos) return true;
  }
  return false;
}

/// Undoes percent escapes, and the %u and overlong UTF-8 forms that some servers take for dots and slashes.
std::string decode_leniently(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, char>, 7> odd_forms{{{"%u002e", '.'},
                                                                               {"%u002f", '/'},
                                                                               {"%u005c", '\\'},
                                                                               {"\xc0\xae", '.'},
                                                                               {"\xe0\x80\xae", '.'},
                                                                               {"\xc0\xaf", '/'},
                                                                               {"\xc1\x9c", '\\'}}};
  std::string out;
  while (!text.empty()) {
    const bool may_be_odd =
        static_cast<unsigned char>(text.front()) >= 0xc0 || text.starts_with("%u") || text.starts_with("%U");
    const auto* odd = !may_be_odd ? odd_forms.end() : std::ranges::find_if(odd_forms, [&](const auto& form) {
      return equals_ignoring_case(text.substr(0, form.first.size()), form.first);
    });
    out += odd == odd_forms.end() ? text.front() : odd->second;
    text.remove_prefix(odd == odd_forms.end() ? 1 : odd->first.size());
  }
  return percent_decode(out);
}

Status check_dot_segments(std::string_view path, bool encoded) {
  std::string decoded;
  for (int round = 0; round <= max_decodings; ++round) {
    if (has_dot_segment(path)) {
      return Error{Reason::bad_request,
                   "the path has a '..' segment or a disguised '.'; send the path that it stands for"};
    }
    if (!encoded) return {};
    std::string next = decode_leniently(path);
    if (next == path) return {};
    decoded = std::move(next);
    path = decoded;
  }
  return Error{Reason::bad_request, "the path is percent-encoded too many times over"};
}

std::optional<char> escape_at(std::string_view text, std::size_t position) {
  if (text[position] != '%' || position + 2 >= text.size()) return std::nullopt;
  const auto value = parse_unsigned(text.substr(position + 1, 2), 16);
  return value ? std::optional(static_cast<char>(*value)) : std::nullopt;
}

bool has_single_dot(std::string_view path) { return path.find("/./") != npos || path.ends_with("/."); }

std::string drop_single_dots(std::string_view path) {
  std::string out;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const bool is_single =
        path[i] == '.' && i > 0 && path[i - 1] == '/' && (i + 1 == path.size() || path[i + 1] == '/');
    if (is_single) {
      ++i;
    } else {
      out += path[i];
    }
  }
  return out;
}

std::string drop_parameters(std::string_view path) {
  std::string out;
  bool dropping = false;
  for (const char c : path) {
    dropping = c == ';' || (dropping && c != '/');
    if (!dropping) out += c;
  }
  return out;
}

std::string decode(std::string_view path, bool slashes_too) {
  std::string out;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto escaped = escape_at(path, i);
    const char c = escaped.value_or(path[i]);
    if (c == '%' || (escaped && (is_control(c) || (c == '/' && !slashes_too)))) {
      out += percent_encode({&c, 1});
    } else {
      out += c;
    }
    if (escaped) i += 2;
  }
  return out;
}

unsigned habits_of(std::string_view path) {
  using enum PathReadings::Habit;
  unsigned habits = has_single_dot(path) ? drops_single_dots : 0U;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto escaped = escape_at(path, i);
    const char c = escaped.value_or(path[i]);
    // Each of the first three can leave two slashes side by side.
    if (c == '/' && escaped) habits |= decodes_slashes | merges_slashes;
    if (c == '\\') habits |= takes_backslash_for_slash | merges_slashes;
    if (c == ';') habits |= drops_parameters_before_decoding | drops_parameters_after_decoding | merges_slashes;
    if (c == '/' && i > 0 && path[i - 1] == '/') habits |= merges_slashes;
  }
  return habits;
}

std::string read_as(std::string_view path, unsigned reading) {
  const auto has = [&](PathReadings::Habit habit) { return (reading & habit) != 0; };
  std::string text = has(PathReadings::drops_parameters_before_decoding) ? drop_parameters(path) : std::string(path);
  if (has(PathReadings::drops_single_dots)) text = drop_single_dots(text);
  text = decode(text, has(PathReadings::decodes_slashes));
  if (has(PathReadings::takes_backslash_for_slash)) std::ranges::replace(text, '\\', '/');
  if (has(PathReadings::drops_parameters_after_decoding)) text = drop_parameters(text);
  if (has(PathReadings::merges_slashes)) {
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == '/' && b == '/'; }), text.end());
  }
  return text;
}

}  // namespace

Status check_path(std::string_view path) {
  if (!path.starts_with('/')) return Error{Reason::bad_request, "the path does not start with '/'"};
  bool encoded = false;
  for (const char c : path) {
    if (is_control(c) || c == '#' || c == '?') {
      return Error{Reason::bad_request, "the path has a control byte, '#' or '?'; percent-encode it"};
    }
    encoded = encoded || c == '%' || static_cast<unsigned char>(c) >= 0x80;
  }
  // An upstream written in C would see a shorter path than the rules did.
  if (encoded && path.find("%00") != npos) return Error{Reason::bad_request, "the path has an encoded NUL byte"};
  if (path.size() > max_size_to_read / max_readings &&
      path.size() << std::popcount(habits_of(path)) > max_size_to_read) {
    return Error{Reason::too_large, "servers read this path in too many ways for its length; shorten it", 414};
  }
  return has_single_dot(path) ? check_dot_segments(drop_single_dots(path), encoded) : check_dot_segments(path, encoded);
}

PathReadings::PathReadings(std::string_view path) : written_(path), habits_(habits_of(path)) {
  if (habits_ == 0 && path.find('%') == npos) return;
  texts_.resize(habits_ + 1);
  for (unsigned reading = 0; reading <= habits_; ++reading) {
    if ((reading & ~habits_) == 0) texts_[reading] = read_as(path, reading);
  }
}

}  // namespace penstock::policy
