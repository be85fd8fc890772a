#include "policy/rules/paths/path_index.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace penstock::policy {
namespace {

bool is_of_a_lesser_kind(const Rule* a, const Rule* b) {
  const auto kind = [](const Rule& rule) {
    return std::tuple_cat(
        std::tie(rule.ports, rule.methods.names(), rule.mode, rule.addresses, rule.credential, rule.when),
        std::tuple(rule.paths.empty()));
  };
  return kind(*a) < kind(*b);
}

/// What each reading of the pattern, and so of a path that it matches, starts with. Nothing for an expression.
std::string_view literal_prefix(std::string_view pattern, std::size_t max_size) {
  if (!pattern.starts_with('/')) return {};
  std::string_view prefix = pattern.substr(0, std::min({pattern.find_first_of("*%;\\"), pattern.find("//"), max_size}));
  if (prefix.ends_with('/')) prefix.remove_suffix(1);  // /a/** matches /a.
  return prefix;
}

}  // namespace

PathIndex::PathIndex(const std::vector<Rule>& rules, Positions positions) {
  std::set<const Rule*, decltype(&is_of_a_lesser_kind)> seen(is_of_a_lesser_kind);
  by_prefix_.reserve(positions.size());
  for (const std::uint32_t position : positions) {
    const Rule& rule = rules[position];
    // What a binding rule matches is not in its paths alone.
    if (rule.is_binding() || seen.insert(&rule).second) kinds_.push_back(position);
    if (rule.paths.empty()) add("", position);
    for (const PathPattern& path : rule.paths) add(path.text(), position);
  }
}

void PathIndex::add(std::string_view pattern, std::uint32_t position) {
  const std::string_view prefix = literal_prefix(pattern, max_prefix_size);
  std::uint64_t hash = empty_hash;
  for (const char c : prefix) hash = extend(hash, c);
  std::vector<std::uint32_t>& listed = by_prefix_[hash];
  if (listed.empty() || listed.back() != position) listed.push_back(position);

  sizes_.set(prefix.size());
  if (prefix.size() < pattern.size() && pattern[prefix.size()] != '/') sizes_within_a_segment_.set(prefix.size());
  longest_ = std::max(longest_, prefix.size());
}

}  // namespace penstock::policy
