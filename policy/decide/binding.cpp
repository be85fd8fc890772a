#include "policy/decide/binding.hpp"

#include <algorithm>

#include "policy/decide/shortfall.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "policy/rules/paths/plain_spelling.hpp"

namespace penstock::policy {
namespace {

std::vector<const Rule*> binding_rules(const Tool& tool, const Host& host, std::uint16_t port) {
  std::vector<const Rule*> rules;
  if (!tool.has_binding_rules) return rules;
  tool.allow_index.for_kinds(host, [&](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) {
      const Rule& rule = tool.allow[position];
      if (rule.is_binding() && binds_port(rule, port)) rules.push_back(&rule);
    }
  });
  std::ranges::sort(rules);
  return rules;
}

/// The path as written, and each of its readings with no slash at the end and with one.
void add_spellings(std::string_view path, std::vector<std::string>& spellings) {
  spellings.emplace_back(path);
  const PathReadings readings(path);
  any_reading(readings.habits(), [&](unsigned reading) {
    const std::string_view read = readings.under(reading);
    const std::string bare(read.substr(0, read.find_last_not_of('/') + 1));
    for (const std::string& each : {bare, bare + '/'}) {
      if (!each.empty() && std::ranges::count(spellings, each) == 0) spellings.push_back(each);
    }
    return false;
  });
}

std::vector<std::string> spellings_of(std::string_view path) {
  std::vector<std::string> spellings;
  add_spellings(path, spellings);
  if (const std::optional<std::string> plain = plain_spelling_of(path)) add_spellings(*plain, spellings);
  return spellings;
}

std::vector<const Rule*> in_scope_of(std::string_view written, std::vector<const Rule*> rules) {
  if (rules.empty() || is_too_tangled(PathReadings(written))) return rules;
  std::vector<const Rule*> in_scope;
  for (const std::string& spelling : spellings_of(written)) {
    if (rules.empty()) break;
    const PathReadings path(spelling);
    std::erase_if(rules, [&](const Rule* rule) {
      const bool matches = may_have_path(*rule, path);
      if (matches) in_scope.push_back(rule);
      return matches;
    });
  }
  std::ranges::sort(in_scope);
  return in_scope;
}

}  // namespace

bool binds_port(const Rule& rule, std::uint16_t port) {
  return port == 80 || port == 443 ? rule.has_port(80) || rule.has_port(443) : rule.has_port(port);
}

Bindings bindings_for(const Requester& who, const Query& query) {
  Bindings bindings;
  const std::string_view path = query.path.starts_with('/') ? query.path : "/";
  std::any memo;
  std::vector<const Rule*> rules = in_scope_of(path, binding_rules(who.tool, query.host, query.port));
  for (const Bounds* bounds : who.bounds()) {
    if (bounds == nullptr) continue;
    for (const Rule* rule : in_scope_of(path, binding_rules(bounds->rules, query.host, query.port)))
      rules.push_back(rule);
  }
  for (const Rule* rule : rules) {
    if (rule->protocol) {
      const ProtocolRule::Reach reach = rule->protocol->reach(query, memo);
      if (reach != ProtocolRule::Reach::nothing) bindings.protocols[rule->protocol->position].push_back(rule);
      if (reach != ProtocolRule::Reach::operation_and_approval) continue;
    }
    if (rule->approval && may_have_method(*rule, query) && who.may_be_in_hours(*rule))
      bindings.approval.push_back(rule);
  }
  return bindings;
}

bool has_binding_rule(const Tool& tool, const Host& host, std::uint16_t port) {
  return !binding_rules(tool, host, port).empty();
}

bool needs_inspection(const Requester& who, const Host& host, std::uint16_t port) {
  return has_deny_rule(who.tool, host, port) || has_binding_rule(who.tool, host, port) || !may_tunnel(who, host, port);
}

}  // namespace penstock::policy
