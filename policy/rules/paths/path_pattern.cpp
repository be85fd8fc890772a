#include "policy/rules/paths/path_pattern.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/rules/paths/path_readings.hpp"

namespace penstock::policy {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view regex_prefix = "re:";

// A compiled glob spells its wildcards with a byte that no reading of a path holds, so that %2A is a plain star.
constexpr char star = '\x01';
constexpr std::string_view any_segments = "/\x01\x01";

Error refuse(std::string_view text, std::string_view why) {
  return {Reason::bad_configuration, fmt::format("'{}' is not a path pattern: {}", printable(text), why)};
}

/// Wildcard matching that backtracks only to the last wildcard, so it takes at most pattern times text steps. `first`
/// gives the leading unit of a string, and `same` compares two units.
template <class First, class Same>
bool match_units(std::string_view pattern, std::string_view text, std::string_view wildcard, First first, Same same) {
  std::optional<std::string_view> retry_pattern;
  std::string_view retry_text;
  while (!text.empty()) {
    const std::string_view unit = first(pattern);
    if (unit == wildcard) {
      pattern.remove_prefix(unit.size());
      if (pattern.empty()) return true;
      retry_pattern = pattern;
      retry_text = text;
    } else if (!unit.empty() && same(unit, first(text))) {
      pattern.remove_prefix(unit.size());
      text.remove_prefix(first(text).size());
    } else if (retry_pattern) {
      retry_text.remove_prefix(first(retry_text).size());
      pattern = *retry_pattern;
      text = retry_text;
    } else {
      return false;
    }
  }
  while (first(pattern) == wildcard) pattern.remove_prefix(wildcard.size());
  return pattern.empty();
}

bool match_glob(std::string_view pattern, std::string_view path, bool any_case) {
  const auto first_byte = [](std::string_view text) { return text.substr(0, 1); };
  const auto same_byte = [&](std::string_view a, std::string_view b) {
    return any_case ? to_lower(a[0]) == to_lower(b[0]) : a[0] == b[0];
  };
  const auto first_segment = [](std::string_view text) { return text.substr(0, text.find('/', 1)); };
  const auto same_segment = [&](std::string_view a, std::string_view b) {
    return match_units(a, b, {&star, 1}, first_byte, same_byte);
  };
  return match_units(pattern, path, any_segments, first_segment, same_segment);
}

Status check_glob(std::string_view text) {
  if (!text.starts_with('/')) return refuse(text, "start it with '/', or with 're:' for a regular expression");
  if (text.find_first_of("?#") != npos) return refuse(text, "a query or fragment is not part of the path; remove it");
  if (auto status = check_path(text); !status) return refuse(text, status.error().message);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    if (segment != "**" && segment.find("**") != npos) {
      return refuse(text, "`**` must be a whole segment, as in /docs/**/*.html");
    }
  }
  return {};
}

std::unique_ptr<RE2> compile_regex(std::string_view expression, bool any_case) {
  RE2::Options options;
  // With UTF-8, or a dot that stops at a line end, one odd byte would take a path out of a deny rule's reach.
  options.set_encoding(RE2::Options::EncodingLatin1);
  options.set_dot_nl(true);
  options.set_case_sensitive(!any_case);
  options.set_log_errors(false);
  return std::make_unique<RE2>(std::string(expression), options);
}

/// What every path that the glob matches starts with, once a slash is put at its end.
std::string stem_of(std::string_view glob) {
  const auto is_plain = [](char c) { return c > ' ' && c < 0x7f && std::string_view("*%;\\").find(c) == npos; };
  const auto plain = static_cast<std::size_t>(std::ranges::find_if_not(glob, is_plain) - glob.begin());
  const std::string stem = lower_case(glob.substr(0, std::min({plain, glob.find("//"), glob.find("/.")})));
  return stem.size() == glob.size() && !stem.ends_with('/') ? stem + '/' : stem;
}

bool match_regex(const RE2& regex, std::string_view path) { return RE2::FullMatch({path.data(), path.size()}, regex); }

}  // namespace

/// Either the glob or the expressions are set. Never moved, as `readings` borrows `glob`.
struct PathPattern::Compiled {
  std::string text;
  std::string glob;
  std::optional<PathReadings> readings;
  std::unique_ptr<RE2> regex;
  std::unique_ptr<RE2> regex_in_any_case;

  unsigned habits() const { return readings ? readings->habits() : 0; }
  bool matches(const PathReadings& path, unsigned reading, bool any_case) const {
    if (readings) return match_glob(readings->under(reading), path.under(reading), any_case);
    return match_regex(any_case ? *regex_in_any_case : *regex, path.under(reading));
  }
};

Result<PathPattern> PathPattern::parse(std::string_view text) {
  auto compiled = std::make_shared<Compiled>();
  compiled->text = text;
  if (text.starts_with(regex_prefix)) {
    const std::string_view expression = trim(text.substr(regex_prefix.size()));
    if (expression.empty()) return refuse(text, "the regular expression is missing");
    compiled->regex = compile_regex(expression, false);
    compiled->regex_in_any_case = compile_regex(expression, true);
    for (const RE2* regex : {compiled->regex.get(), compiled->regex_in_any_case.get()}) {
      if (!regex->ok()) return refuse(text, "RE2 says " + printable(regex->error()));
    }
  } else {
    if (auto status = check_glob(text); !status) return status.error();
    compiled->glob = text;
    std::ranges::replace(compiled->glob, '*', star);
    compiled->readings.emplace(compiled->glob);
  }
  return PathPattern(std::move(compiled));
}

const std::string& PathPattern::text() const { return compiled_->text; }

bool PathPattern::surely_matches(const PathReadings& path) const {
  return !any_reading(path.habits() | compiled_->habits(),
                      [&](unsigned reading) { return !compiled_->matches(path, reading, false); });
}

bool PathPattern::possibly_matches(const PathReadings& path) const {
  // An expression cannot be decoded as a glob is, so one that spells out an escape meets the path as written.
  if (compiled_->regex && match_regex(*compiled_->regex_in_any_case, path.as_written())) return true;
  return any_reading(path.habits() | compiled_->habits(),
                     [&](unsigned reading) { return compiled_->matches(path, reading, true); });
}

bool PathPattern::may_overlap(const PathPattern& other) const {
  if (compiled_->regex || other.compiled_->regex) return true;
  const std::string ours = stem_of(text()), theirs = stem_of(other.text());
  return ours.starts_with(theirs) || theirs.starts_with(ours);
}

bool PathPattern::covers(const PathPattern& other) const {
  if (text() == other.text() || text() == "/**") return true;
  if (other.compiled_->regex) return false;
  if (other.text().find('*') == npos) return surely_matches(*other.compiled_->readings);
  if (compiled_->regex) return false;
  // A glob that matches another's very text, stars and all, matches whatever that one does.
  std::string_view text_to_match = other.text();
  if (text().ends_with("/**") && text_to_match.ends_with("/**")) text_to_match.remove_suffix(3);
  const bool is_plain = text().find('%') == npos && !text_to_match.empty() && text_to_match.find("**") == npos;
  if (is_plain && surely_matches(PathReadings(text_to_match))) return true;
  return text().ends_with("/**") && other.text().starts_with(std::string_view(text()).substr(0, text().size() - 2));
}

}  // namespace penstock::policy
