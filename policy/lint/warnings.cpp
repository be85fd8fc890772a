#include "policy/lint/warnings.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "policy/base/address_class.hpp"
#include "policy/decide/identify.hpp"
#include "policy/protocols/coverage.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy {
namespace {

using Warnings = std::vector<Warning>;

/// How many rules of one host pattern a rule is compared with, so that checking stays linear in the policy's size.
constexpr std::size_t max_compared = 256;

bool credential_covers(const Rule& outer, const Rule& inner) {
  return !outer.credential || outer.credential->hosts.empty() ||
         std::ranges::any_of(outer.credential->hosts, [&](const HostPattern& each) { return each.covers(inner.host); });
}

/// The earliest of the first `count` rules that has all the hosts of `inner` and passes the test.
template <class Test>
const Rule* find_cover(const std::vector<Rule>& rules, const RuleIndex& index, std::size_t count, const Rule& inner,
                       Test covers_it) {
  const Rule* cover = nullptr;
  index.for_pattern(inner.host, [&](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions.first(std::min(positions.size(), max_compared))) {
      if (position >= count) return;
      if (rules[position].host.covers(inner.host) && covers_it(rules[position])) {
        cover = &rules[position];
        count = position;
      }
    }
  });
  return cover;
}

/// Why an allow rule can never let a request through; empty if it can.
std::string why_dead(const Tool& tool, std::size_t position) {
  const Rule& rule = tool.allow[position];
  const auto denies_it = [&](const Rule& deny) { return covers(deny, rule); };
  const auto hides_it = [&](const Rule& earlier) {
    return !rule.is_binding() && earlier.mode == rule.mode && covers(earlier, rule) && credential_covers(earlier, rule);
  };
  if (const Rule* deny = find_cover(tool.deny, tool.deny_index, tool.deny.size(), rule, denies_it)) {
    return fmt::format("{} (line {}) denies all that it allows", deny->id, deny->location.line);
  }
  if (const Rule* earlier = find_cover(tool.allow, tool.allow_index, position, rule, hides_it)) {
    return fmt::format("{} (line {}) comes first and matches all that it does; move it up or remove it", earlier->id,
                       earlier->location.line);
  }
  const auto& network = rule.host.network();
  if (network && !rule.host.is_wildcard() && classify(network->network()) == AddressClass::forbidden) {
    return "link-local, metadata, multicast and unspecified addresses are never reachable";
  }
  if (!rule.credential) return {};
  const auto overlaps = [&](const HostPattern& host) { return host.covers(rule.host) || rule.host.covers(host); };
  if (!rule.credential->hosts.empty() && std::ranges::none_of(rule.credential->hosts, overlaps)) {
    return fmt::format("the `hosts` of credential '{}' leaves out {}", rule.credential->name, rule.host.to_string());
  }
  return {};
}

/// Presets may overlap each other, so an entry is dead only when all of its rules are.
void warn_of_dead_rules(const Tool& tool, Warnings& warnings) {
  for (std::size_t position = 0; position < tool.allow.size();) {
    const Rule& entry = tool.allow[position];
    std::string why = why_dead(tool, position);
    for (++position; position < tool.allow.size() && tool.allow[position].id == entry.id; ++position) {
      if (!why.empty() && why_dead(tool, position).empty()) why.clear();
    }
    if (!why.empty()) warnings.push_back({entry.location, fmt::format("rule {} has no effect: {}", entry.id, why)});
  }
}

void warn_of_skipped_deny(const Tool& tool, const Rule& opaque, Warnings& warnings) {
  const Rule* skipped = find_cover(tool.deny, tool.deny_index, tool.deny.size(), opaque, [&](const Rule& deny) {
    return deny.has_http_keys() &&
           std::ranges::any_of(opaque.ports, [&](std::uint16_t port) { return deny.has_port(port); });
  });
  if (skipped == nullptr) return;
  warnings.push_back(
      {skipped->location,
       fmt::format("rule {} skips {}: {} (line {}) has `mode: {}`, which hides methods and paths", skipped->id,
                   opaque.host.to_string(), opaque.id, opaque.location.line, name_of(opaque.mode))});
}

void warn_of_odd_methods(const Rule& rule, Warnings& warnings) {
  for (const std::string& method : rule.methods.names()) {
    if (std::ranges::find(known_methods, method) != known_methods.end()) continue;
    warnings.push_back({rule.location, fmt::format("rule {} lists {}, which is no usual method; check its spelling",
                                                   rule.id, method)});
  }
}

void warn_of_risks(const Rule& rule, Warnings& warnings) {
  const auto warn = [&](std::string_view what) {
    warnings.push_back({rule.location, fmt::format("rule {} {}", rule.id, what)});
  };
  const auto& network = rule.host.network();
  if (rule.host.kind() == HostPattern::Kind::any || (network && network->prefix_length() == 0)) {
    warn(rule.methods.is_read_only() ? "allows reading from any host, and a URL can carry data out; name the hosts"
                                     : "allows writing to any host, so data can go anywhere; name the hosts");
  }
  if (rule.host.kind() == HostPattern::Kind::subdomains && rule.host.name().find('.') == std::string::npos &&
      !rule.methods.is_read_only()) {
    warn(fmt::format("allows writing to every host in the top-level domain .{}; name the hosts", rule.host.name()));
  }
  if (std::ranges::any_of(rule.addresses, [](const Cidr& each) { return each.prefix_length() == 0; })) {
    warn("may reach every private and loopback address; list only the networks that it needs in `addresses`");
  }
}

void warn_of_the_ceiling(const Tool& tool, const Bounds& ceiling, Warnings& warnings) {
  std::string_view warned;  // The rules of a preset share an id.
  for (const Rule& rule : tool.allow) {
    const Excess excess = rule.id == warned ? Excess() : excess_of(rule, ceiling);
    if (excess.extent == Excess::Extent::none) continue;
    warned = rule.id;
    warnings.push_back({rule.location, fmt::format("rule {} reaches past the ceiling, which {}", rule.id, excess.why)});
  }
  const auto warn_if_higher = [&](const std::vector<Limit>& limits, const Location& location,
                                  const std::string& owner) {
    for (const Limit& limit : limits) {
      const auto is_lower = [&](const Limit& bound) {
        return bound.kind == limit.kind && bound.per == limit.per && bound.period >= limit.period &&
               bound.count < limit.count;
      };
      if (limit.layer != Layer::tool || std::ranges::none_of(ceiling.rules.limits, is_lower)) continue;
      warnings.push_back(
          {location, fmt::format("the `{}` limit of {} reaches past the ceiling's, so the ceiling's applies",
                                 name_of(limit.kind), owner)});
    }
  };
  warn_if_higher(tool.limits, tool.location, fmt::format("tool '{}'", tool.name));
  for (std::size_t index = 0; index < tool.allow.size(); ++index) {
    const Rule& rule = tool.allow[index];
    if (index == 0 || tool.allow[index - 1].id != rule.id)
      warn_if_higher(rule.limits, rule.location, "rule " + rule.id);
  }
}

void warn_of_identity(const Policy& policy, const Tool& tool, Warnings& warnings) {
  if (!has_programs(tool) && std::ranges::none_of(policy.server.listen, [&](const Listener& each) {
        return leads_to(each, tool) || (policy.server.admin && each.honours_grant(tool.name));
      })) {
    warnings.push_back({tool.location, describe_unreachable(tool)});
  }
  if (tool.freeze_after && !tool.grant_only && !tool.matches.empty() && !has_programs(tool)) {
    warnings.push_back({tool.location, "`freeze_after` freezes only grants, not the clients that `match` lets in"});
  }
  if (has_programs(tool) && tool.files != FileRules()) {
    warnings.push_back({tool.location,
                        "`files` has no effect on a tool with `match.program`, since all programs of a run see the "
                        "same files; move it to the tool that the run starts as"});
  }
  if (tool.grant_only && !tool.matches.empty()) {
    warnings.push_back({tool.matches.front().location, "`match` lets nobody in, since the tool is `grant_only`"});
  } else if (tool.name == default_tool_name && !tool.matches.empty()) {
    warnings.push_back({tool.matches.front().location,
                        "`match` does not guard the tool `default`, which every unidentified client gets; rename it"});
  }
}

void warn_of_credentials(const Policy& policy, Warnings& warnings) {
  std::set<const Credential*> used;
  std::set<const Credential*> lent;  // To a team.
  for (const Tool& tool : policy.tools) {
    for (const Rule& rule : tool.allow) {
      if (!rule.credential) continue;
      std::ranges::copy(rule.credential->each(), std::inserter(used, used.end()));
      if (tool.is_included) std::ranges::copy(rule.credential->each(), std::inserter(lent, lent.end()));
    }
  }
  for (const auto& credential : policy.credentials) {
    const auto warn = [&](std::string_view what) {
      warnings.push_back({credential->location, fmt::format("credential '{}' {}", credential->name, what)});
    };
    if (!used.contains(credential.get())) warn("is used by no rule");
    if (lent.contains(credential.get()) && credential->hosts.empty()) {
      warn("has no `hosts`, so an included file can send it to any host; list its hosts");
    }
    if (credential->plaintext) warn("has `plaintext: true`, so it may cross the network unencrypted");
    if (std::ranges::find(credential->hosts, HostPattern::Kind::any, &HostPattern::kind) != credential->hosts.end()) {
      warn("has \"*\" in `hosts`, so a client can have it sent to a host of its choice");
    }
  }
}

Warnings find_unanswerable_approvals(const Policy& policy) {
  Warnings warnings;
  if (policy.server.admin) return warnings;
  std::vector<const Tool*> layers;
  if (policy.ceiling) layers.push_back(&policy.ceiling->rules);
  for (const Tool& tool : policy.tools) layers.push_back(&tool);
  for (const Tool* layer : layers) {
    const Tool& tool = *layer;
    const auto warn = [&](const Location& location, const std::string& what) {
      warnings.push_back({location, what + ", but `serve` can ask nobody and will refuse; add "
                                           "`admin: {socket: admin.sock}` under `server` (`run` needs none)"});
    };
    const auto rule = std::ranges::find_if(tool.allow, &Rule::approval);
    if (rule != tool.allow.end()) warn(rule->location, fmt::format("rule {} needs approval", rule->id));
    if (tool.ask) warn(tool.location, fmt::format("tool '{}' has `ask: true`", tool.name));
  }
  return warnings;
}

}  // namespace

std::vector<Warning> find_matches_only_for_run(const Policy& policy) {
  const auto tool = std::ranges::find_if(policy.tools, has_programs);
  if (tool == policy.tools.end()) return {};
  return {{tool->location, "`match.program` works only under `run`; in `serve` it selects nothing"}};
}

std::vector<std::string> describe_broken_includes(const Policy& policy) {
  std::vector<std::string> lines;
  for (const Include& include : policy.includes) {
    if (include.problem.empty()) continue;
    lines.push_back(fmt::format("{} {}: {}", include.path,
                                include.text ? "keeps its last good rules" : "is left out, and its tools are refused",
                                include.problem));
  }
  return lines;
}

std::vector<Warning> find_warnings(const Policy& policy) {
  Warnings warnings = find_unanswerable_approvals(policy);
  for (const Tool& tool : policy.tools) {
    warn_of_identity(policy, tool, warnings);
    if (!tool.enforce) {
      warnings.push_back({tool.location, fmt::format("tool '{}' has `enforce: false`, so its egress is open: what no "
                                                     "rule allows is only recorded",
                                                     tool.name)});
    }
    warn_of_dead_rules(tool, warnings);
    if (tool.ceiling) warn_of_the_ceiling(tool, *tool.ceiling, warnings);
    for (const auto& [key, protocol] : all_protocols) {
      if (protocol->warn != nullptr) protocol->warn(tool, warnings);
    }
    for (const Rule& rule : tool.allow) {
      warn_of_odd_methods(rule, warnings);
      warn_of_risks(rule, warnings);
      if (rule.is_opaque()) warn_of_skipped_deny(tool, rule, warnings);
    }
    for (const Rule& rule : tool.deny) warn_of_odd_methods(rule, warnings);
  }
  warn_of_credentials(policy, warnings);
  std::ranges::sort(warnings, {}, [](const Warning& each) {
    return std::tie(each.location.file, each.location.line, each.location.column, each.message);
  });
  return warnings;
}

}  // namespace penstock::policy
