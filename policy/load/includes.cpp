#include "policy/load/includes.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include <fmt/format.h>

#include "policy/decide/decision.hpp"
#include "policy/decide/identify.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/protocols/coverage.hpp"
#include "policy/rules/networks.hpp"
#include "policy/rules/paths/glob.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {

Result<std::string> read_included_file(const std::string& path) {
  constexpr std::size_t max_size = std::size_t{1} << 20U;
  // A pipe would keep every other team waiting.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    return Error{Reason::bad_configuration, path + " is missing or is not a regular file"};
  }
  return read_file(path, max_size);
}

Result<Policy> whole(Result<Policy> loaded) {
  if (!loaded) return loaded;
  std::string problems;
  for (const Include& include : loaded->includes) {
    if (!include.problem.empty()) problems.append(problems.empty() ? "" : "\n").append(include.problem);
  }
  if (problems.empty()) return loaded;
  return Error{Reason::bad_configuration, problems};
}

namespace loader {
namespace {

constexpr std::size_t max_includes = 1000;
constexpr std::size_t max_claims = 1024;

struct Claimant {
  Claim claim;
  Location location;
};

struct Token {
  SecretRef reference;  // A file's path has its links resolved.
  Location location;
};

/// One version of a team's file.
struct Team {
  std::string text;
  Policy part;  // Its tools, tests and settings.
  std::vector<Claimant> claimants;
  std::vector<Token> tokens;
};

[[noreturn]] void fail_at(const Location& location, std::string_view what, std::string_view fix) {
  fail({location.line, location.column}, what, fix);
}

/// Whether some name fits both.
bool globs_overlap(std::string_view a, std::string_view b) {
  constexpr auto npos = std::string_view::npos;
  if (a.find('*') == npos || b.find('*') == npos) return matches_glob(a, b) || matches_glob(b, a);
  const auto start = [](std::string_view glob) { return glob.substr(0, glob.find('*')); };
  const auto end = [](std::string_view glob) { return glob.substr(glob.rfind('*') + 1); };
  return (start(a).starts_with(start(b)) || start(b).starts_with(start(a))) &&
         (end(a).ends_with(end(b)) || end(b).ends_with(end(a)));
}

void check_apart(const Include& include, const Include& earlier) {
  for (const std::string& glob : include.tools) {
    if (std::ranges::none_of(earlier.tools, [&](const std::string& other) { return globs_overlap(glob, other); }))
      continue;
    fail_at(include.location,
            fmt::format("a tool's name could fit both this and the entry on line {}", earlier.location.line),
            "give each team a prefix that no other starts with");
  }
  for (const Cidr& range : include.sources) {
    const auto meets_it = [&](const Cidr& other) { return Claim{{}, range}.overlaps({{}, other}); };
    if (std::ranges::none_of(earlier.sources, meets_it)) continue;
    fail_at(include.location, fmt::format("these 'sources' overlap those on line {}", earlier.location.line),
            "give each team its own range");
  }
}

std::vector<Claimant> claimants_of(const std::vector<Tool>& tools) {
  std::vector<Claimant> claimants;
  for (const Tool& tool : tools) {
    for (const Match& match : tool.matches) {
      for (const Claim& claim : claims_of(match)) claimants.push_back({claim, match.location});
    }
  }
  return claimants;
}

std::string resolved(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

SecretRef resolved(SecretRef secret) {
  if (secret.kind == SecretRef::Kind::file) secret.name = resolved(secret.name);
  return secret;
}

std::vector<Token> tokens_of(const std::vector<Tool>& tools) {
  std::vector<Token> tokens;
  for (const Tool& tool : tools) {
    for (const Match& match : tool.matches) {
      if (match.token) tokens.push_back({resolved(*match.token), match.location});
    }
  }
  return tokens;
}

/// Reads teams' files, and refuses what would give one something that is the root's.
class TeamReader {
 public:
  TeamReader(const Policy& root, Context& context)
      : root_(root), context_(context), claimants_(claimants_of(root.tools)), secrets_(secrets_named(root)) {
    if (root.server.ca) secrets_.push_back({SecretRef::Kind::file, root.server.ca->key});
    for (SecretRef& secret : secrets_) secret = resolved(secret);
  }

  Result<Team> read(const Include& include, std::string text) {
    Context context{.file = include.path,
                    .machine = context_.machine,
                    .credentials = context_.credentials,
                    .ceiling = context_.ceiling,
                    .is_included = true,
                    .registries = context_.registries};
    try {
      Team team{std::move(text)};
      team.part = read_part(Document(team.text).root(), context);
      context_.registries = context.registries;
      team.claimants = claimants_of(team.part.tools);
      if (team.claimants.size() > max_claims)
        fail({}, "its tools match more than 1,024 sources and uids", "use wider ranges");
      team.tokens = tokens_of(team.part.tools);
      if (team.tokens.size() > max_claims) fail({}, "its tools match more than 1,024 tokens", "use grants");
      for (const Tool& tool : team.part.tools) check_tool(include, tool);
      for (const Token& token : team.tokens) check_token(include, token.reference, token.location);
      for (const Claimant& claimant : team.claimants) check_claim(include, claimant);
      return team;
    } catch (const Mistake& mistake) {
      return context.error_of(mistake);
    }
  }

 private:
  static Policy read_part(const Node& root, Context& context) {
    if (root.is_null()) fail({}, "the file is empty", "write 'tools: {}' if the team has none");
    check_version(root);
    const Fields fields(root, "included file, which holds only tools and their tests", {"version", "tools", "tests"});
    Policy part;
    part.tools = read_tools(fields.need("tools", "{NAME: {allow: [example.com]}}"), context);
    if (const Node* tests = fields.find("tests")) part.tests = read_tests(*tests, part, context);
    note_settings(root, part);
    return part;
  }

  void check_tool(const Include& include, const Tool& tool) const {
    if (!include.owns(tool.name)) {
      fail_at(tool.location, fmt::format("the tool {} is not this file's to define", mention(tool.name)),
              fmt::format("name it to fit '{}'", include.tools.front()));
    }
    for (const Rule& rule : tool.allow) {
      const redaction::Action usual = root_.redaction.requests;
      if (strictness_of(rule.request_redaction.value_or(usual)) >= strictness_of(usual)) continue;
      fail_at(rule.location, "an included file cannot weaken 'redaction'",
              "remove it, or define the tool in the root policy");
    }
    for (const std::vector<Rule>* rules : {&tool.allow, &tool.deny}) {
      for (const Rule& rule : *rules) {
        if (rule.audit_detail.value_or(root_.audit.detail) < root_.audit.detail)
          fail_at(rule.location, "an included file cannot record less than the root asks for", "remove 'audit'");
      }
    }
    check_keeps_off_the_store(tool);
  }

  void check_keeps_off_the_store(const Tool& tool) const {
    // Whoever can write to the store can make grants for any tool.
    const std::optional<Store>& store = root_.server.store;
    if (store && !tool.enforce && decide_destination(tool, store->authority.host, store->authority.port).allowed()) {
      fail_at(tool.location, "with 'enforce: false' this tool could reach the proxy's store", "deny the store's host");
    }
    for (const Rule& rule : tool.allow) {
      if (!store || !rule.has_port(store->authority.port)) continue;
      if (rule.addresses.empty() && !rule.host.network() && !rule.host.matches(store->authority.host)) continue;
      fail_at(rule.location, "this rule could reach the proxy's store",
              "use another port, or define the tool in the root policy");
    }
  }

  void check_token(const Include& include, const SecretRef& token, const Location& location) const {
    if (token.kind == SecretRef::Kind::file) {
      // A pipe would keep every other team waiting.
      if (std::error_code ignored; std::filesystem::is_other(token.name, ignored))
        fail_at(location, "this token's file is not a regular file", "write the token to one");
      if (!is_within(token.name, resolved(include.path.substr(0, include.path.rfind('/') + 1) + '.'))) {
        fail_at(location, "this token's file lies outside the included file's directory",
                "move it there, or use {env: NAME}");
      }
    }
    if (std::ranges::count(secrets_, token) != 0)
      fail_at(location, "this is one of the root policy's secrets", "give the tool a token of its own");
  }

  void check_claim(const Include& include, const Claimant& claimant) const {
    const Claim& claim = claimant.claim;
    const auto refuse = [&](std::string_view why) {
      fail_at(claimant.location, fmt::format("{} {}", claim.to_string(), why),
              "add a token, or have the root policy give this file the range in its 'sources'");
    };
    const auto range = std::ranges::find_if(include.sources, [&](const Cidr& each) {
      return claim.source && each.contains(claim.source->network()) &&
             each.prefix_length() <= claim.source->prefix_length();
    });
    const bool is_given = range != include.sources.end();
    if (!is_given && !include.sources.empty()) refuse("is outside this file's 'sources'");
    if (!is_given && root_.find_tool(default_tool_name) != nullptr)
      refuse("would take clients from the tool 'default'");
    for (const Claimant& other : claimants_) {
      const bool has_given_way =
          is_given && other.claim.source && other.claim.source->prefix_length() < range->prefix_length();
      if (!has_given_way && claim.overlaps(other.claim)) refuse("would take clients from a tool of the root policy");
    }
    for (const Include& other : root_.includes) {
      const auto meets_it = [&](const Cidr& each) { return claim.overlaps({{}, each}); };
      if (&other != &include && std::ranges::any_of(other.sources, meets_it)) refuse("is in another file's 'sources'");
    }
  }

  const Policy& root_;
  Context& context_;
  std::vector<Claimant> claimants_;
  std::vector<SecretRef> secrets_;
};

Status check_secrets(const Team& team, const IncludeReader& reader) {
  if (!reader.check_secret) return {};
  std::map<std::string, SecretRef> needed;
  for (const SecretRef& token : secrets_named(team.part)) needed.emplace(token.name, token);
  for (const Tool& tool : team.part.tools) {
    for (const Rule& rule : tool.allow) {
      if (!rule.credential) continue;
      for (const Credential* credential : rule.credential->each()) {
        for (const SecretRef& secret : credential->secrets()) needed.emplace(secret.name, secret);
      }
    }
  }
  for (const auto& [name, secret] : needed) {
    if (Status present = reader.check_secret(secret); !present) return present;
  }
  return {};
}

/// A file as it stands, and as it last loaded.
struct Versions {
  Result<Team> now;
  std::optional<Team> kept;
};

Versions read_versions(const Include& include, TeamReader& teams, const IncludeReader& reader) {
  const Result<std::string> text = reader.read ? reader.read(include.path) : read_included_file(include.path);
  Versions versions{text ? teams.read(include, *text) : text.error()};
  if (const std::optional<std::string> old = reader.last_good ? reader.last_good(include.path) : std::nullopt) {
    Result<Team> kept = text && *text == *old ? versions.now : teams.read(include, *old);
    if (kept) versions.kept = std::move(*kept);
  }
  if (const Status present = versions.now ? check_secrets(*versions.now, reader) : Status(); !present) {
    versions.now = Error{Reason::bad_configuration, include.path + ": " + present.error().message};
  }
  return versions;
}

const Claimant* first_overlap(const std::vector<Claimant>& own, const std::vector<Claimant>& others) {
  const auto found = std::ranges::find_if(own, [&](const Claimant& each) {
    return std::ranges::any_of(others, [&](const Claimant& other) { return each.claim.overlaps(other.claim); });
  });
  return found == own.end() ? nullptr : &*found;
}

/// Refuses what the team newly claims if it overlaps any of `taken`, which has an entry for each team.
Status check_takes_no_clients(std::size_t own, const Versions& team, const std::vector<const Team*>& taken,
                              const std::vector<Include>& includes) {
  std::vector<Claimant> added = team.now->claimants;
  std::erase_if(added, [&](const Claimant& each) {
    return team.kept && std::ranges::count(team.kept->claimants, each.claim, &Claimant::claim) != 0;
  });
  for (std::size_t index = 0; index < taken.size() && !added.empty(); ++index) {
    const Claimant* taking =
        index != own && taken[index] != nullptr ? first_overlap(added, taken[index]->claimants) : nullptr;
    if (taking == nullptr) continue;
    return Error{Reason::bad_configuration,
                 fmt::format("{}: {} overlaps a match in {}; narrow it, or add a token", taking->location.to_string(),
                             taking->claim.to_string(), includes[index].path)};
  }
  return {};
}

/// The same for a token. `penstock env` would give it to this team's sandboxes, which could then be the other's tool.
Status check_takes_no_token(std::size_t own, const Versions& team, const std::vector<const Team*>& taken,
                            const std::vector<Include>& includes) {
  for (const Token& token : team.now->tokens) {
    const auto has_it = [&](const Team* each) {
      return each != nullptr && std::ranges::count(each->tokens, token.reference, &Token::reference) != 0;
    };
    if (team.kept && has_it(&*team.kept)) continue;
    for (std::size_t index = 0; index < taken.size(); ++index) {
      if (index == own || !has_it(taken[index])) continue;
      return Error{Reason::bad_configuration,
                   fmt::format("{}: {} names this token too; give the tool a token of its own",
                               token.location.to_string(), includes[index].path)};
    }
  }
  return {};
}

/// Clients and tokens stay with the team that had them. If neither had them, neither gets them, whatever the order.
void refuse_rival_claims(std::vector<Versions>& all, const std::vector<Include>& includes) {
  for (const bool against_kept : {true, false}) {
    std::vector<const Team*> taken;
    for (const Versions& team : all) {
      const Team* kept = team.kept ? &*team.kept : nullptr;
      taken.push_back(against_kept ? kept : team.now ? &*team.now : nullptr);
    }
    std::vector<Status> verdicts(all.size());
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (!all[index].now) continue;
      verdicts[index] = check_takes_no_clients(index, all[index], taken, includes);
      if (verdicts[index]) verdicts[index] = check_takes_no_token(index, all[index], taken, includes);
    }
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (!verdicts[index]) all[index].now = verdicts[index].error();
    }
  }
}

}  // namespace

std::vector<Include> read_includes(const Node& node, const Context& context) {
  std::vector<Include> includes;
  for (const Node* item : read_list(node)) {
    if (item->is_scalar())
      fail(item->position, "an include says which tools its file defines",
           "write {path: teams/a.yaml, tools: \"a-*\"}");
    if (includes.size() == max_includes) fail(item->position, "the policy includes more than 1,000 files", "join some");
    const Fields fields(*item, "include", {"path", "tools", "sources"});
    Include include{context.locate(*item), read_file_path(fields.need("path", "teams/a.yaml"), context),
                    read_tool_globs(fields.need("tools", "\"a-*\""))};
    if (const Node* sources = fields.find("sources")) include.sources = read_networks(*sources, "sources");
    if (include.path.find('*') != std::string::npos)
      fail(item->position, "a path here cannot have *", "write an entry for each team's file");
    for (const Include& earlier : includes) check_apart(include, earlier);
    includes.push_back(std::move(include));
  }
  return includes;
}

void add_teams(Policy& policy, Context& context, const IncludeReader& reader) {
  if (policy.includes.empty()) return;
  for (const Include& include : policy.includes) {
    const auto taken = std::ranges::find_if(policy.tools, [&](const Tool& tool) { return include.owns(tool.name); });
    if (taken == policy.tools.end()) continue;
    fail_at(taken->location, fmt::format("this name belongs to the file that line {} includes", include.location.line),
            "rename the tool, or move it there");
  }
  TeamReader teams(policy, context);
  std::vector<Versions> all;
  all.reserve(policy.includes.size());
  for (const Include& include : policy.includes) all.push_back(read_versions(include, teams, reader));

  refuse_rival_claims(all, policy.includes);
  for (std::size_t index = 0; index < all.size(); ++index) {
    Include& include = policy.includes[index];
    if (!all[index].now) include.problem = all[index].now.error().message;
    std::optional<Team> team = include.problem.empty() ? std::move(*all[index].now) : std::move(all[index].kept);
    if (!team) continue;
    include.text = std::move(team->text);
    std::ranges::move(team->part.tools, std::back_inserter(policy.tools));
    std::ranges::move(team->part.tests, std::back_inserter(policy.tests));
    policy.settings.merge(team->part.settings);
  }
}

}  // namespace loader
}  // namespace penstock::policy
