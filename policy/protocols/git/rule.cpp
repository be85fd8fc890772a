#include "policy/protocols/git/rule.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/git/request.hpp"
#include "policy/rules/paths/glob.hpp"
#include "policy/rules/paths/path_readings.hpp"

namespace penstock::policy {
namespace {

constexpr auto npos = std::string_view::npos;

/// A pattern that matches another's very text, stars and all, matches whatever that one does.
bool takes_in(const PathPattern& wide, const PathPattern& narrow) {
  if (narrow.text().find("**") != npos) return wide.covers(narrow);
  return wide.surely_matches(PathReadings(narrow.text()));
}

const GitEndpoint& endpoint_of(const Query& query, std::any& memo) {
  const auto* known = std::any_cast<GitEndpoint>(&memo);
  return known != nullptr ? *known : memo.emplace<GitEndpoint>(git_endpoint_of(query));
}

}  // namespace

bool GitRule::names(std::string_view repository) const {
  if (repository.empty()) return false;
  const std::string path = '/' + std::string(repository);
  const PathReadings readings(path);
  return std::ranges::any_of(repos, [&](const PathPattern& each) { return each.surely_matches(readings); });
}

bool GitRule::lists_ref(std::string_view ref) const { return matches_any_glob(push, ref); }

bool GitRule::matches(const Query& query, std::any& memo) const { return names(endpoint_of(query, memo).repository); }

std::string GitRule::suggest(const Query& query) const {
  const GitEndpoint endpoint = git_endpoint_of(query);
  if (endpoint.repository.empty()) return {};
  return fmt::format(
      R"({{host: "{}", git: {{repos: ["{}"]{}}}}})",
      query.port == 443 || query.port == 80 ? query.host.bracketed() : Authority{query.host, query.port}.to_string(),
      endpoint.repository, endpoint.writes() ? ", push: [BRANCH]" : "");
}

std::string GitRule::describe() const {
  std::string text = " git";
  for (const PathPattern& repository : repos) text += ' ' + repository.text().substr(1);
  return text;
}

// All of a host's git rules bind any git request, so that a push to a repository that none of them names is refused.
ProtocolRule::Reach GitRule::reach(const Query& query, std::any& memo) const {
  const GitEndpoint& endpoint = endpoint_of(query, memo);
  if (endpoint.service == GitEndpoint::Service::none) return Reach::nothing;
  return endpoint.repository.empty() || names(endpoint.repository) ? Reach::operation_and_approval : Reach::operation;
}

Status GitRule::judge_head(BindingRules rules, const Query& query) const {
  return protocols::judge_git(rules, {git_endpoint_of(query)});
}

Status GitRule::judge_name(BindingRules rules, const Query& query, std::string_view branch) const {
  const std::string ref = std::string(branch.starts_with("refs/") ? "" : "refs/heads/").append(branch);
  return protocols::judge_git(rules, {.endpoint = git_endpoint_of(query), .push = protocols::Push{.updates = {{ref}}}});
}

const Rule* GitRule::deciding(BindingRules rules, const Query& query) const {
  const std::vector<const Rule*> naming = most_specific_for(rules, git_endpoint_of(query).repository);
  return naming.empty() ? nullptr : naming.front();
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
    for (const PathPattern& pattern : rule->as<GitRule>()->repos) {
      if (pattern.surely_matches(readings)) namings.push_back({rule, &pattern});
    }
  }

  std::vector<const Rule*> deciding;
  for (const Naming& naming : namings) {
    const bool yields = std::ranges::any_of(namings, [&](const Naming& other) {
      return other.rule->layer == naming.rule->layer && takes_in(*naming.pattern, *other.pattern) &&
             !takes_in(*other.pattern, *naming.pattern);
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
