#include "policy/load/amend/rule_choices.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/load/amend/extra_rules.hpp"

namespace penstock::policy {
namespace {

std::string quoted(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

bool is_web_port(std::uint16_t port) { return port == 443 || port == 80; }

/// The private addresses that the tool's rules give this host already, as a mapping's last member. Without them, a new
/// rule for an internal host would only lead to the next refusal.
std::string known_addresses(const Tool& tool, const Query& query) {
  const auto lender = std::ranges::find_if(tool.allow, [&](const Rule& rule) {
    return !rule.addresses.empty() && rule.host.matches(query.host) && rule.has_port(query.port);
  });
  if (lender == tool.allow.end()) return {};
  std::vector<std::string> addresses;
  addresses.reserve(lender->addresses.size());
  for (const Cidr& network : lender->addresses) addresses.push_back(quoted(network.to_string()));
  return fmt::format(", addresses: [{}]", fmt::join(addresses, ", "));
}

std::string http_rule(const Query& query, std::string_view method, std::string_view path, std::string_view addresses) {
  // After a bare address, a path such as /8 would be read as a prefix length.
  const bool names_port = !is_web_port(query.port) || (query.host.address() && !path.empty());
  const std::string target =
      (names_port ? Authority{query.host, query.port}.to_string() : query.host.bracketed()).append(path);
  if (addresses.empty()) return fmt::format("{} {}", method, target);
  return fmt::format("{{host: {}, methods: {}{}}}", quoted(target), quoted(method), addresses);
}

/// A client chooses the method and the path, so a rule that is made of them is tried before it is offered.
bool allows(const std::string& rule, const Tool& tool, const Query& query, const Machine& machine) {
  const Result<std::vector<Rule>> read = read_live_rule(rule, "choice", tool, {}, machine);
  const Result<Tool> alone = read ? with_rules({}, *read) : read.error();
  if (!alone || !alone->allow.front().host.matches(query.host) || alone->allow.front().host.is_wildcard()) return false;
  return decide_either(*alone, query).allowed();
}

}  // namespace

const std::vector<Tool>& RuleChooser::presets() const {
  std::call_once(loaded_, [this] {
    presets_ = preset_tools(machine_);
    if (offered_ == Presets::all) return;
    std::erase_if(presets_, [](const Tool& preset) { return needs_an_account(preset.allow); });
  });
  return presets_;
}

std::string_view RuleChooser::preset_for(const Query& query) const {
  if (query.method.empty()) return {};
  const Tool* smallest = nullptr;
  // An agent's preset overlaps that of its model's API, and reaches more hosts.
  for (const Tool& preset : presets()) {
    const bool is_smaller = smallest == nullptr || preset.allow.size() < smallest->allow.size();
    if (is_smaller && decide(preset, query).allowed()) smallest = &preset;
  }
  return smallest != nullptr ? std::string_view(smallest->name) : "";
}

std::vector<RuleChoice> RuleChooser::choices_for(const Requester& who, const Query& query) const {
  const bool is_raw = query.method.empty();
  const Tool& tool = who.tool;
  const Decision decision = decide_either(who, query);
  std::vector<RuleChoice> choices;
  if (!decision.lacks_a_rule()) return choices;
  const auto offer = [&](std::string_view width, std::string rule) {
    if (allows(rule, tool, query, machine_)) choices.push_back({width, std::move(rule)});
  };
  const std::string addresses = known_addresses(tool, query);
  if (is_raw && !is_web_port(query.port)) {
    const std::string host =
        query.host.text().find(':') == std::string::npos ? query.host.text() : quoted(query.host.text());
    offer("tunnel", fmt::format("{{host: {}, ports: {}, mode: tcp{}}}", host, query.port, addresses));
    return choices;
  }
  // A protocol's own suggestion covers a whole operation, such as a clone, and not one of its requests.
  if (decision.suggestion.starts_with('{') && addresses.empty()) offer("suggested", decision.suggestion);
  if (!is_raw && is_literal_pattern(query.path))
    offer("request", http_rule(query, query.method, query.path, addresses));
  offer("host", http_rule(query, "GET", "", addresses));
  if (const std::string_view preset = preset_for(query); !preset.empty()) {
    choices.push_back({"preset", fmt::format("{{preset: {}{}}}", preset, addresses)});
  }
  if (choices.empty())
    offer("suggested", addresses.empty() ? decision.suggestion : http_rule(query, query.method, "", addresses));
  return choices;
}

}  // namespace penstock::policy
