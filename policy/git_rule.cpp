#include "policy/git_rule.hpp"

#include <algorithm>

#include "policy/glob.hpp"
#include "policy/path_readings.hpp"
#include "policy/types/text.hpp"

namespace penstock::policy {
namespace {

constexpr auto npos = std::string_view::npos;

/// A pattern that matches another's very text, stars and all, matches whatever that one does.
bool takes_in(const PathPattern& wide, const PathPattern& narrow) {
  if (narrow.text().find("**") != npos) return wide.covers(narrow);
  return wide.surely_matches(PathReadings(narrow.text()));
}

}  // namespace

bool GitRule::names(std::string_view repository) const {
  if (repository.empty()) return false;
  const std::string path = '/' + std::string(repository);
  const PathReadings readings(path);
  return std::ranges::any_of(repos, [&](const PathPattern& each) { return each.surely_matches(readings); });
}

bool GitRule::lists_ref(std::string_view ref) const {
  return std::ranges::any_of(push, [&](std::string_view glob) { return matches_glob(glob, ref); });
}

std::vector<const Rule*> most_specific_for(std::span<const Rule* const> rules, std::string_view repository) {
  struct Naming {
    const Rule* rule;
    const PathPattern* pattern;
  };
  const std::string path = '/' + std::string(repository);
  const PathReadings readings(path);
  std::vector<Naming> namings;
  for (const Rule* rule : rules) {
    for (const PathPattern& pattern : rule->git->repos) {
      if (pattern.surely_matches(readings)) namings.push_back({rule, &pattern});
    }
  }

  std::vector<const Rule*> deciding;
  for (const Naming& naming : namings) {
    const bool yields = std::ranges::any_of(namings, [&](const Naming& other) {
      return takes_in(*naming.pattern, *other.pattern) && !takes_in(*other.pattern, *naming.pattern);
    });
    if (!yields && (deciding.empty() || deciding.back() != naming.rule)) deciding.push_back(naming.rule);
  }
  return deciding;
}

bool is_ref_name(std::string_view name) {
  const auto is_barred = [](char c) {
    return static_cast<unsigned char>(c) <= ' ' || std::string_view("~^:?*[\\\x7f").find(c) != npos;
  };
  const auto has = [&](std::string_view text) { return name.find(text) != npos; };
  return name.starts_with("refs/") && std::ranges::none_of(name, is_barred) && !has("..") && !has("//") && !has("/.") &&
         !has("@{") && !has(".lock/") && !name.ends_with(".lock") && !name.ends_with('/') && !name.ends_with('.');
}

}  // namespace penstock::policy
