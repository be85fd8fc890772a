#include "policy/protocols/coverage.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/decide/decision.hpp"
#include "policy/protocols/model/rule.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/networks.hpp"
#include "policy/rules/schedule.hpp"

namespace penstock::policy {
namespace {

bool covers_paths(const Rule& outer, const Rule& inner) {
  const auto has_path = [&](const PathPattern& path) {
    return std::ranges::any_of(outer.paths, [&](const PathPattern& each) { return each.covers(path); });
  };
  return outer.paths.empty() || (!inner.paths.empty() && std::ranges::all_of(inner.paths, has_path));
}

bool may_share_methods(const MethodSet& a, const MethodSet& b) {
  // Denying GET denies an upgrade too.
  const auto has_one_of = [](const MethodSet& set, const MethodSet& other) {
    return std::ranges::any_of(other.names(), [&](std::string_view name) {
      return set.contains(name) || (name == websocket_method && set.contains("GET"));
    });
  };
  return a.is_all() || b.is_all() || has_one_of(a, b) || has_one_of(b, a);
}

/// The rule for each of its ports, methods and paths alone, since several rules together may cover it.
std::vector<Rule> parts_of(const Rule& rule) {
  std::vector<Rule> parts;
  for (const std::uint16_t port : rule.ports) {
    for (std::size_t method = 0; method < std::max<std::size_t>(rule.methods.names().size(), 1); ++method) {
      for (std::size_t path = 0; path < std::max<std::size_t>(rule.paths.size(), 1); ++path) {
        Rule& part =
            parts.emplace_back(Rule{.host = rule.host, .ports = {port}, .when = rule.when, .protocol = rule.protocol});
        if (!rule.methods.is_all()) part.methods = *MethodSet::parse({rule.methods.names()[method]});
        if (!rule.paths.empty()) part.paths = {rule.paths[path]};
      }
    }
  }
  return parts;
}

Excess excess_over_allow(const Rule& rule, const std::vector<Rule>& allow) {
  std::vector<const Rule*> near;
  for (const Rule& each : allow) {
    if (share_a_destination(each, rule) && may_share_requests(each, rule) &&
        !(rule.is_opaque() && each.has_http_keys()))
      near.push_back(&each);
  }
  if (near.empty()) return {Excess::Extent::all, "allows none of it"};
  for (const Rule& part : parts_of(rule)) {
    if (std::ranges::none_of(near, [&](const Rule* each) { return covers(*each, part); })) {
      return {Excess::Extent::part, "does not allow all of " + part.describe()};
    }
  }
  for (const Rule* each : near) {
    // Where a rule narrows what it matches, one that covers it was found above.
    if (!each->protocol || !rule.protocol || each->protocol->key != rule.protocol->key ||
        each->protocol->narrows_its_rule())
      continue;
    if (protocol_stays_within(rule, *each)) continue;
    return {Excess::Extent::part, fmt::format("has `{}: {}`", each->protocol->key, each->protocol->settings)};
  }
  for (const Cidr& range : rule.addresses) {
    const auto has_it = [&](const Rule* each) {
      return reaches(*each, range.network()) && reaches(*each, last_address(range));
    };
    if (std::ranges::none_of(near, has_it))
      return {Excess::Extent::part, fmt::format("does not have {} in `addresses`", range.to_string())};
  }
  return {};
}

}  // namespace

bool protocol_stays_within(const Rule& inner, const Rule& outer) {
  if (!inner.protocol || !outer.protocol || inner.protocol->key != outer.protocol->key) return false;
  const auto stays_within = all_protocols[inner.protocol->position].second->stays_within;
  return inner.protocol->settings == outer.protocol->settings ||
         (stays_within != nullptr && stays_within(inner, outer));
}

bool reads_model_calls(const Tool& tool) {
  return std::ranges::any_of(tool.allow, has_model) || (tool.ceiling && reads_model_calls(tool.ceiling->rules));
}

int strictness_of(redaction::Action action) {
  using enum redaction::Action;
  return action == block ? 3 : action == mask ? 2 : action == log ? 1 : 0;
}

bool covers_requests(const Rule& outer, const Rule& inner) {
  const bool is_narrowed = outer.protocol && (outer.protocol->narrows_its_rule() || outer.is_opaque());
  return (!is_narrowed || protocol_stays_within(inner, outer)) && outer.methods.covers(inner.methods) &&
         covers_paths(outer, inner) && (!outer.when || (inner.when && outer.when->covers(*inner.when)));
}

bool covers(const Rule& outer, const Rule& inner) {
  const auto has_port = [&](std::uint16_t port) { return outer.has_port(port); };
  return outer.host.covers(inner.host) &&
         (inner.ports.empty() ? outer.ports.empty() : std::ranges::all_of(inner.ports, has_port)) &&
         covers_requests(outer, inner);
}

bool may_share_paths(const Rule& a, const Rule& b) {
  const auto meets_b = [&](const PathPattern& path) {
    return std::ranges::any_of(b.paths, [&](const PathPattern& each) { return each.may_overlap(path); });
  };
  return a.paths.empty() || b.paths.empty() || std::ranges::any_of(a.paths, meets_b);
}

bool may_share_requests(const Rule& a, const Rule& b) {
  return may_share_methods(a.methods, b.methods) && may_share_paths(a, b);
}

bool share_a_destination(const Rule& a, const Rule& b) {
  return (a.host.covers(b.host) || b.host.covers(a.host)) &&
         (a.ports.empty() || std::ranges::any_of(a.ports, [&](std::uint16_t port) { return b.has_port(port); }));
}

Excess excess_of(const Rule& rule, const Bounds& bounds) {
  Excess excess = bounds.has_allow ? excess_over_allow(rule, bounds.rules.allow) : Excess();
  for (const Rule& deny : bounds.rules.deny) {
    if (covers(deny, rule)) return {Excess::Extent::all, fmt::format("denies it by rule {}", deny.id)};
    if (excess.extent != Excess::Extent::none || !share_a_destination(deny, rule) || !may_share_requests(deny, rule))
      continue;
    excess = {Excess::Extent::part, fmt::format("denies {} by rule {}", deny.describe(), deny.id)};
  }
  return excess;
}

}  // namespace penstock::policy
