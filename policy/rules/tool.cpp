#include "policy/rules/tool.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace penstock::policy {
namespace {

void set_keys(std::vector<Limit>& limits, std::string_view scope) {
  std::map<std::string, int> uses;
  for (Limit& limit : limits) {
    std::string what(name_of(limit.kind));
    if (limit.kind != Limit::Kind::concurrent) what += fmt::format("/{}s", limit.period.count());
    if (limit.layer != Layer::tool) what = fmt::format("({}) {}", name_of(limit.layer), what);
    limit.key = fmt::format("{} {} per {}", scope, what, limit.per == Limit::Per::tool ? "tool" : "client");
    // Two limits on one counter would count each request twice.
    if (const int use = ++uses[limit.key]; use > 1) limit.key += fmt::format(" #{}", use);
  }
}

}  // namespace

bool has_programs(const Tool& tool) {
  return std::ranges::any_of(tool.matches, [](const Match& match) { return !match.programs.empty(); });
}

bool asks_a_person(const Tool& tool) {
  return tool.ask || std::ranges::any_of(tool.allow, &Rule::approval) ||
         (tool.ceiling && std::ranges::any_of(tool.ceiling->rules.allow, &Rule::approval));
}

void prepare(Tool& tool) {
  tool.allow_index = RuleIndex(tool.allow);
  tool.deny_index = RuleIndex(tool.deny);
  tool.has_binding_rules = std::ranges::any_of(tool.allow, &Rule::is_binding);
  const auto is_timed = [](const Rule& rule) { return rule.when != nullptr; };
  tool.has_schedules = std::ranges::any_of(tool.allow, is_timed) || std::ranges::any_of(tool.deny, is_timed) ||
                       (tool.ceiling && tool.ceiling->rules.has_schedules);
  tool.stand_ins.clear();
  for (std::size_t position = 0; !tool.enforce && position < tool.allow.size(); ++position) {
    const Rule& rule = tool.allow[position];
    if (rule.addresses.empty() && !rule.host.network()) continue;
    tool.stand_ins.emplace(position, Rule{.host = rule.host, .addresses = rule.addresses});
  }

  set_keys(tool.limits, tool.name);
  const Rule* first_of_entry = nullptr;
  for (Rule& rule : tool.allow) {
    if (first_of_entry == nullptr || first_of_entry->id != rule.id) first_of_entry = &rule;
    if (rule.limits.empty()) continue;
    set_keys(rule.limits,
             fmt::format("{} [{}]", tool.name, rule.name.empty() ? first_of_entry->describe() : rule.name));
  }
}

}  // namespace penstock::policy
