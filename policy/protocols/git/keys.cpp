#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/git/endpoint.hpp"
#include "policy/protocols/git/rule.hpp"
#include "policy/protocols/git/warnings.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

/// Something that the glob matches.
std::string instance_of(std::string glob) {
  std::ranges::replace(glob, '*', 'x');
  return glob;
}

PathPattern read_repository(const Node& node) {
  constexpr std::string_view what = "this is not a repository";
  constexpr std::string_view fix = "write its path on the host, as in acme/app or \"acme/*\"";
  std::string name = lower_case(read_text(node, "a repository"));
  if (name.starts_with('/')) name.erase(0, 1);
  if (name.ends_with('/')) name.pop_back();
  const std::size_t size = canonical_repository(instance_of(name)).size();
  if (size == 0) fail(node.position, what, fix);
  return parsed(node, PathPattern::parse('/' + name.substr(0, size)), what, fix);
}

std::string read_ref_glob(const Node& node) {
  std::string glob(read_text(node, "a branch"));
  if (glob == "true" || glob == "false") {
    fail(node.position, "'push' lists branches",
         fmt::format("write [\"*\"] for all, leave it out for none, or write refs/heads/{}", glob));
  }
  if (!glob.starts_with("refs/")) glob.insert(0, "refs/heads/");
  if (is_ref_name(instance_of(glob))) return glob;
  fail(node.position, "no branch or ref can have this name", "write it as in main, agent/* or refs/tags/v*");
}

std::shared_ptr<ProtocolRule> read_git(const Node& node, const Fields& rule_fields, const Rule& rule) {
  constexpr std::string_view why = "cannot go with 'git', which matches the endpoints of its 'repos'";
  rule_fields.forbid({"methods", "paths"}, why, "remove it, or give it a rule of its own");
  if (rule.has_http_keys()) fail(node.position, fmt::format("the path in 'host' {}", why), "move it to 'repos'");

  const Fields fields(node, "git", {"repos", "push", "delete"});
  auto git = std::make_shared<GitRule>();
  for (const Node* item : read_filled_list(fields.need("repos", "[acme/app]"), "repos")) {
    git->repos.push_back(read_repository(*item));
  }
  if (const Node* push = fields.find("push")) {
    for (const Node* item : read_list(*push)) git->push.push_back(read_ref_glob(*item));
  }
  if (const Node* may_delete = fields.find("delete")) git->may_delete = read_bool(*may_delete);
  if (git->may_delete && git->push.empty()) {
    fields.forbid({"delete"}, "applies to the refs under 'push'", "list them there, or remove it");
  }
  return git;
}

bool stays_within(const Rule& inner, const Rule& outer) {
  const GitRule& narrow = *inner.as<GitRule>();
  const GitRule& wide = *outer.as<GitRule>();
  const auto is_named = [&](const PathPattern& repository) {
    return std::ranges::any_of(wide.repos, [&](const PathPattern& each) { return each.covers(repository); });
  };
  return std::ranges::all_of(narrow.repos, is_named) && globs_stay_within(narrow.push, wide.push) &&
         (wide.may_delete || !narrow.may_delete);
}

}  // namespace

const Protocol git_protocol{.read = read_git, .warn = warn_of_git_rules, .stays_within = stays_within};

}  // namespace penstock::policy
