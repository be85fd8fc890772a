#include "policy/diff/view.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "policy/decide/binding.hpp"

namespace penstock::policy::diff {
namespace {

Rules for_host(const std::vector<Rule>& rules, const RuleIndex& index, const HostPattern& host) {
  Rules found;
  index.for_pattern(host, [&](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) {
      if (rules[position].host.covers(host)) found.push_back(&rules[position]);
    }
  });
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

Rules at_place(const std::vector<Rule>& rules, const RuleIndex& index, const Place& place) {
  Rules found = for_host(rules, index, place.host);
  std::erase_if(found, [&](const Rule* rule) { return !rule->has_port(place.port); });
  return found;
}

std::vector<const Tool*> layers_of(const Side& side) {
  if (!side.tool.ceiling) return {&side.tool};
  return {&side.tool, &side.tool.ceiling->rules};
}

bool may_take_its_credential(const Rule& rule, const HostPattern& host) {
  if (!rule.credential || rule.is_opaque()) return true;
  return std::ranges::all_of(rule.credential->each(), [&](const Credential* each) {
    return each->hosts.empty() ||
           std::ranges::any_of(each->hosts, [&](const HostPattern& listed) { return listed.covers(host); });
  });
}

/// The listed ones, and one for all others.
std::set<std::uint16_t> ports_for(const std::vector<const Tool*>& layers, const HostPattern& host) {
  std::set<std::uint16_t> ports{80, 443};
  for (const Tool* layer : layers) {
    for (const Rules& rules :
         {for_host(layer->allow, layer->allow_index, host), for_host(layer->deny, layer->deny_index, host)}) {
      for (const Rule* rule : rules) ports.insert(rule->ports.begin(), rule->ports.end());
    }
  }
  std::uint16_t other = 8443;
  for (int tried = 0; ports.contains(other) && tried < UINT16_MAX; ++tried) other = other % UINT16_MAX + 1;
  ports.insert(other);
  return ports;
}

}  // namespace

std::vector<Place> places_of(const Side& before, const Side& after) {
  std::vector<const Tool*> layers = layers_of(before);
  for (const Tool* layer : layers_of(after)) layers.push_back(layer);
  std::map<std::string, HostPattern> hosts{{"*", *HostPattern::parse("*")}};
  const auto add = [&](const HostPattern& host) { hosts.emplace(host.to_string(), host); };
  for (const Tool* layer : layers) {
    for (const Rule& rule : layer->deny) add(rule.host);
    for (const Rule& rule : layer->allow) {
      add(rule.host);
      if (!rule.credential) continue;
      for (const Credential* each : rule.credential->each()) std::ranges::for_each(each->hosts, add);
    }
  }
  std::vector<Place> places;
  for (const auto& [text, host] : hosts) {
    // The first example that is found is the one shown, and most people think of https.
    places.push_back({host, 443});
    for (const std::uint16_t port : ports_for(layers, host)) {
      if (port != 443) places.push_back({host, port});
    }
  }
  return places;
}

View::View(const Side& of, const Place& place) : side(of) {
  const Tool& tool = side.tool;
  for (const Tool* layer : layers_of(side)) {
    for (const Rule* rule : at_place(layer->deny, layer->deny_index, place)) deny.push_back(rule);
    for (const Rule* rule : for_host(layer->allow, layer->allow_index, place.host)) {
      if (rule->is_binding() && binds_port(*rule, place.port)) binding.push_back(rule);
    }
  }
  if (tool.ceiling && tool.ceiling->has_allow)
    ceiling = at_place(tool.ceiling->rules.allow, tool.ceiling->rules.allow_index, place);

  const Rules allow = at_place(tool.allow, tool.allow_index, place);
  const Rule* narrowest = nullptr;
  for (const Rule* rule : allow) {
    if (rule->is_opaque() && (narrowest == nullptr || narrowest->host.covers(rule->host))) narrowest = rule;
    if (!rule->is_opaque() && may_take_its_credential(*rule, place.host)) requests.push_back(rule);
  }
  for (const Rule* rule : allow) {
    if (narrowest != nullptr && rule->mode == narrowest->mode) tunnels.push_back(rule);
  }
  if (tool.enforce) return;

  const auto lender =
      std::ranges::find_if(allow, [](const Rule* rule) { return !rule->addresses.empty() || rule->host.network(); });
  open_request_ = lender == allow.end() ? Rule{.host = *HostPattern::parse("*")}
                                        : Rule{.host = (*lender)->host, .addresses = (*lender)->addresses};
  const bool is_always_matched = std::ranges::any_of(requests, [](const Rule* rule) { return !rule->when; });
  if (tunnels.empty() && deny.empty() && binding.empty() && !is_always_matched && place.port != 80 &&
      place.port != 443) {
    open_tunnel_ = open_request_;
    open_tunnel_->mode = Mode::tcp;
    tunnels.push_back(&*open_tunnel_);
  }
  requests.push_back(&*open_request_);
}

Rules View::all() const {
  Rules rules = ceiling.value_or(Rules());
  for (const Rules* list : {&requests, &tunnels, &deny, &binding})
    rules.insert(rules.end(), list->begin(), list->end());
  return rules;
}

std::string View::fingerprint() const {
  std::string text = fmt::format("{} {} {} {} {} {}\n", name_of(side.policy.redaction.requests), ceiling.has_value(),
                                 requests.size(), tunnels.size(), deny.size(), binding.size());
  for (const Rule* rule : all()) text += fingerprint_of(*rule) + '\n';
  return text;
}

std::string fingerprint_of(const Rule& rule) {
  std::string text =
      fmt::format("{}\t{} {} {} {} {} {}\t{}", rule.describe(), name_of(rule.layer), name_of(rule.mode), rule.approval,
                  static_cast<int>(rule.entrance), rule.credential ? rule.credential->name : "",
                  rule.request_redaction ? name_of(*rule.request_redaction) : "",
                  rule.protocol ? std::string(rule.protocol->key) + rule.protocol->settings : "");
  if (rule.audit_detail) text += fmt::format("\taudit {}", static_cast<int>(*rule.audit_detail));
  for (const PathPattern& path : rule.paths) text += '\t' + path.text();
  for (const Cidr& range : rule.addresses) text += '\t' + range.to_string();
  for (const Limit& limit : rule.limits) text += fmt::format("\t{} {}", limit.key, limit.count);
  return text;
}

}  // namespace penstock::policy::diff
