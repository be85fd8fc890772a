#include "policy/protocols/git/warnings.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "policy/decide/binding.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/protocols/git/rule.hpp"

namespace penstock::policy {
namespace {

/// So that checking stays quick, whatever the policy's size.
constexpr std::size_t max_tried = 256;

/// A request by which a forge's own API would change a branch, unseen by a git rule.
struct WayRound {
  const Rule* rule;
  std::string request;
};

struct Call {
  std::string_view method;
  std::string_view before;
  std::string_view after;  // If there is one, the repository goes between the two.
};

// Of GitHub, Gitea, Bitbucket and GitLab.
constexpr Call calls[] = {
    {"PUT", "/repos", "/contents/FILE"},
    {"PATCH", "/repos", "/git/refs/heads/main"},
    {"DELETE", "/repos", "/git/refs/heads/main"},
    {"POST", "/repos", "/merges"},
    {"PUT", "/repos", "/pulls/1/merge"},
    {"POST", "/repos", "/pulls/1/merge"},
    {"POST", "/repositories", "/src"},
    {"POST", "/projects/1/repository/commits", ""},
    {"PUT", "/projects/1/merge_requests/1/merge", ""},
    {"POST", "/graphql", ""},
};

/// Null if none does, or if a person or a protocol's rule has the last word.
const Rule* rule_that_opens(const Tool& tool, const Query& query) {
  const Rule* opaque = find_opaque_rule(tool, query.host, query.port);
  const Decision decision = opaque != nullptr ? decide_destination(tool, query.host, query.port) : decide(tool, query);
  if (!decision.allowed() || decision.waived) return nullptr;
  const Bindings bindings = bindings_for(tool, query);
  const bool is_guarded = !bindings.approval.empty() || !bindings.protocols.empty();
  return is_guarded ? nullptr : decision.rule;
}

Query query_for(const Rule& git_rule, const Host& host, std::string_view method, std::string_view path) {
  const std::uint16_t port = git_rule.ports.front();
  return {.host = host, .port = port, .tls = port != 80, .method = method, .path = path};
}

std::string path_of_a_repository(const Rule& git_rule) {
  std::string path = git_rule.as<GitRule>()->repos.front().text();
  std::ranges::replace(path, '*', 'x');
  return path;
}

std::optional<WayRound> try_calls(const Tool& tool, const Rule& git_rule, const std::string& name,
                                  std::initializer_list<std::string_view> bases) {
  const Result<Host> host = Host::parse_typed(name);
  if (!host) return std::nullopt;
  for (const std::string_view base : bases) {
    for (const Call& call : calls) {
      std::string path = std::string(base).append(call.before);
      if (!call.after.empty()) path.append(path_of_a_repository(git_rule)).append(call.after);
      const Query query = query_for(git_rule, *host, call.method, path);
      if (const Rule* rule = rule_that_opens(tool, query)) return WayRound{rule, describe(query)};
    }
  }
  return std::nullopt;
}

std::optional<WayRound> find_way_round(const Tool& tool, const Rule& git_rule) {
  const std::string name = git_rule.host.to_string();
  std::optional<WayRound> found = try_calls(tool, git_rule, "api." + name, {"", "/2.0"});
  if (found || name == "github.com" || name == "bitbucket.org") return found;
  return try_calls(tool, git_rule, name, {"/api/v1", "/api/v3", "/api/v4", "/api"});
}

/// An earlier rule that would send git's first request with no credential, so that git asks for a password.
const Rule* find_bare_rival(const Tool& tool, const Rule& git_rule) {
  const Result<Host> host = Host::parse_typed(git_rule.host.to_string());
  if (!git_rule.credential || !host) return nullptr;
  const std::string path = path_of_a_repository(git_rule) + ".git/info/refs";
  const Decision decision = decide(tool, query_for(git_rule, *host, "GET", path));
  return decision.allowed() && !decision.waived && !decision.rule->credential ? decision.rule : nullptr;
}

}  // namespace

void warn_of_git_rules(const Tool& tool, std::vector<Warning>& warnings) {
  std::set<const Rule*> named;
  std::size_t tried = 0;
  for (const Rule& rule : tool.allow) {
    if (rule.as<GitRule>() == nullptr || ++tried > max_tried) continue;
    if (const std::optional<WayRound> way = find_way_round(tool, rule); way && named.insert(way->rule).second) {
      warnings.push_back({way->rule->location,
                          fmt::format("rule {} opens the forge's write API, as in {}, which can change branches that "
                                      "git rule {} (line {}) protects; narrow its `methods` or `paths`",
                                      way->rule->id, way->request, rule.id, rule.location.line)});
    }
    if (const Rule* rival = find_bare_rival(tool, rule)) {
      warnings.push_back({rule.location, fmt::format("rule {} cannot add its credential to git's first request, since "
                                                     "{} (line {}) matches that first; move it up",
                                                     rule.id, rival->id, rival->location.line)});
    }
  }
}

}  // namespace penstock::policy
