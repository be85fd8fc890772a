#include <algorithm>

#include <fmt/format.h>

#include "policy/protocols/coverage.hpp"
#include "policy/protocols/model/api.hpp"
#include "policy/protocols/model/rule.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/paths/glob.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

std::vector<std::string> read_globs(const std::vector<const Node*>& items, std::string_view expected) {
  std::vector<std::string> globs;
  globs.reserve(items.size());
  for (const Node* item : items) globs.emplace_back(read_text(*item, expected));
  return globs;
}

std::shared_ptr<ProtocolRule> read_model(const Node& node, const Fields& /*rule_fields*/, const Rule& /*scope*/) {
  if (node.is_scalar()) fail(node.position, "'model' takes keys", "write {names: [NAME]}, or {} for any model");
  const Fields fields(node, "model", {"names", "server_tools"});
  auto rule = std::make_shared<ModelRule>();
  if (const Node* names = fields.find("names"))
    rule->names = read_globs(read_filled_list(*names, "names"), "a model's name");
  if (const Node* tools = fields.find("server_tools"))
    rule->server_tools = read_globs(read_list(*tools), "a tool's name");
  return rule;
}

void warn_of_idle_budgets(const Tool& tool, std::vector<Warning>& warnings) {
  const auto has_budget = [](const std::vector<Limit>& limits) {
    return std::ranges::any_of(limits, &Limit::is_for_models);
  };
  constexpr std::string_view message =
      "`tokens` and `spend` count nothing here, since no rule has `model`; add `model: {}`";
  const auto is_own_budget = [](const Limit& limit) { return limit.is_for_models() && limit.layer == Layer::tool; };
  if (std::ranges::any_of(tool.limits, is_own_budget) && !reads_model_calls(tool)) {
    warnings.push_back({tool.location, std::string(message)});
  }
  for (const Rule& rule : tool.allow) {
    const auto counts_for_it = [&](const Rule& other) {
      return has_model(other) && (other.id == rule.id || rule.host.covers(other.host) || other.host.covers(rule.host));
    };
    if (has_budget(rule.limits) && std::ranges::none_of(tool.allow, counts_for_it)) {
      warnings.push_back({rule.location, std::string(message)});
    }
  }
}

bool stays_within(const Rule& inner, const Rule& outer) {
  const ModelRule& narrow = *inner.as<ModelRule>();
  const ModelRule& wide = *outer.as<ModelRule>();
  return globs_stay_within(narrow.names, wide.names) && globs_stay_within(narrow.server_tools, wide.server_tools);
}

}  // namespace

Status ModelRule::judge_head(BindingRules /*rules*/, const Query& query) const {
  if (!protocols::is_model_call(query.method, query.has_body)) return {};
  const Result<protocols::ModelEndpoint> endpoint = protocols::model_endpoint(query.method, query.path);
  return endpoint ? Status() : endpoint.error();
}

Status ModelRule::judge_name(BindingRules rules, const Query& /*query*/, std::string_view model) const {
  for (const Rule* rule : rules) {
    if (matches_any_glob(rule->as<ModelRule>()->names, model)) continue;
    return Error{Reason::operation_not_allowed, "rule " + rule->id + " does not have this model in `model.names`"};
  }
  return {};
}

const Protocol model_protocol{.read = read_model, .warn = warn_of_idle_budgets, .stays_within = stays_within};

}  // namespace penstock::policy
