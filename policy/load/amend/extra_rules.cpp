#include "policy/load/amend/extra_rules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/presets.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/protocols/coverage.hpp"
#include "policy/protocols/model/rule.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

Node scalar(std::string text) { return {.kind = Node::Kind::scalar, .text = std::move(text)}; }

void add(Tool& tool, const Node& node, Context& context) {
  for (Rule& rule : read_rule(node, Effect::allow, context)) {
    rule.id = rule.name.empty() ? context.file : rule.name;
    rule.location = context.locate(node);
    tool.allow.push_back(std::move(rule));
  }
}

void add_rule(Tool& tool, const std::string& text, Context& context) { add(tool, TypedRule(text).node(), context); }

void add_preset(Tool& tool, const std::string& name, Context& context) {
  const Node key = scalar("preset");
  const Node value = scalar(name);
  add(tool, {.kind = Node::Kind::map, .entries = {{&key, &value}}}, context);
}

void add_limit(Tool& tool, const std::string& text) {
  const Document document(text);
  const Node& node = document.root();
  if (!node.is_map())
    fail(node.position, "this is not a limit", "write its kind, a colon and a space: 'tokens: 2M/day'");
  for (const Limit& limit : read_limits(node)) {
    if (limit.is_for_models() && !reads_model_calls(tool)) {
      fail(node.position, "this would count nothing, since no rule has 'model'",
           "add a model's or an agent's preset, or a rule with 'model: {}'");
    }
    tool.limits.push_back(limit);
  }
}

Context context_for(std::string name, const Tool& tool, const Policy& policy, const Machine& machine) {
  Context context{.file = std::move(name), .machine = machine, .is_included = tool.is_included, .tool = tool.name};
  for (const auto& credential : policy.credentials) context.credentials[credential->name] = credential;
  return context;
}

Status check_addition(const Tool& tool, const std::vector<Rule>& added) {
  const auto refuse = [](std::string why) { return Error{Reason::bad_configuration, std::move(why)}; };
  const auto is_past = [&](const Rule& rule) { return excess_of(rule, *tool.ceiling).extent == Excess::Extent::all; };
  if (tool.ceiling && !added.empty() && std::ranges::all_of(added, is_past)) {
    return refuse("this is outside the policy's ceiling, which " + excess_of(added.front(), *tool.ceiling).why);
  }
  for (const Rule& deny : tool.deny) {
    const auto is_denied = [&](const Rule& rule) { return covers(deny, rule); };
    const auto hides = [&](const Rule& rule) {
      return rule.is_opaque() && deny.has_http_keys() && share_a_destination(deny, rule);
    };
    if (std::ranges::all_of(added, is_denied) || std::ranges::any_of(added, hides)) {
      return refuse(fmt::format("rule {} denies this, and no allow rule can override it", deny.id));
    }
  }
  for (const Rule& rule : added) {
    const auto sends_it = [&](const Rule& own) {
      return own.credential && own.credential->name == rule.credential->name && own.host.covers(rule.host) &&
             own.is_opaque() == rule.is_opaque() &&
             (!rule.is_opaque() ||
              (own.describe() == rule.describe() && own.protocol->login() == rule.protocol->login()));
    };
    if (!rule.credential || std::ranges::any_of(tool.allow, sends_it)) continue;
    return refuse(
        fmt::format("only the policy can send the credential '{}' to a new host or database", rule.credential->name));
  }
  return {};
}

}  // namespace

TypedRule::TypedRule(const std::string& text) : scalar_(scalar(std::string(trim(text)))) {
  const std::string& rule = scalar_.text;
  if (rule.starts_with('{') || rule.starts_with('"') || rule.find(": ") != std::string::npos) document_.emplace(rule);
}

Status add_rules(Tool& tool, const std::vector<std::string>& rules, const std::vector<std::string>& presets,
                 const Policy& policy, const Machine& machine) {
  std::string option;
  const auto add_each = [&](std::string_view flag, const std::vector<std::string>& values, auto add_one) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      option = fmt::format("{}[{}]", flag, index);
      Context context = context_for(option, tool, policy, machine);
      add_one(tool, values[index], context);
    }
  };
  try {
    add_each("--allow", rules, add_rule);
    add_each("--preset", presets, add_preset);
    option = "--allow or --preset";
    prepare(tool);
    check_modes(tool);
    return {};
  } catch (const Mistake& mistake) {
    return Error{Reason::bad_configuration, fmt::format("{}: {}", option, mistake.message)};
  }
}

Status add_limits(Tool& tool, const std::vector<std::string>& limits) {
  for (std::size_t index = 0; index < limits.size(); ++index) {
    try {
      add_limit(tool, limits[index]);
    } catch (const Mistake& mistake) {
      return Error{Reason::bad_configuration, fmt::format("--limit[{}]: {}", index, mistake.message)};
    }
  }
  return {};
}

Result<std::vector<Rule>> read_live_rule(const std::string& text, const std::string& id, const Tool& tool,
                                         const Policy& policy, const Machine& machine) {
  Tool holder;
  try {
    Context context = context_for(id, tool, policy, machine);
    add_rule(holder, text, context);
  } catch (const Mistake& mistake) {
    return Error{Reason::bad_configuration, mistake.message};
  }
  for (Rule& rule : holder.allow) rule.id = id;
  if (Status fit = check_addition(tool, holder.allow); !fit) return fit.error();
  return std::move(holder.allow);
}

std::string caveat_for(const Requester& who, const std::vector<Rule>& added) {
  const Tool& tool = who.tool;
  for (const Bounds* bounds : who.bounds()) {
    for (const Rule& rule : added) {
      const Excess excess = bounds != nullptr ? excess_of(rule, *bounds) : Excess();
      if (excess.extent != Excess::Extent::none)
        return fmt::format("it reaches past the {}, which {}",
                           bounds->layer == Layer::grant ? "grant's scope" : "ceiling", excess.why);
    }
  }
  for (const Rule& earlier : tool.allow) {
    const auto is_taken = [&](const Rule& rule) {
      return !earlier.protocol && !rule.is_binding() && covers(earlier, rule);
    };
    if (std::ranges::all_of(added, is_taken)) {
      return fmt::format("it has no effect, since rule {} comes first and takes all of its requests", earlier.id);
    }
    if (earlier.is_binding() &&
        std::ranges::any_of(added, [&](const Rule& rule) { return share_a_destination(earlier, rule); })) {
      return fmt::format("the `{}` of rule {} still applies to the requests that it matches",
                         earlier.protocol ? earlier.protocol->key : "approval", earlier.id);
    }
  }
  return {};
}

bool match_the_same(const std::vector<Rule>& a, const std::vector<Rule>& b) {
  return std::ranges::equal(
      a, b, [](const Rule& x, const Rule& y) { return !x.protocol && !y.protocol && covers(x, y) && covers(y, x); });
}

bool needs_an_account(const std::vector<Rule>& rules) {
  return std::ranges::any_of(rules,
                             [](const Rule& rule) { return rule.entrance != Entrance::none && has_model(rule); });
}

Result<Tool> with_rules(Tool tool, const std::vector<Rule>& rules) {
  tool.allow.insert(tool.allow.end(), rules.begin(), rules.end());
  try {
    prepare(tool);
    check_modes(tool);
  } catch (const Mistake& mistake) {
    return Error{Reason::bad_configuration, mistake.message};
  }
  return tool;
}

std::vector<Tool> preset_tools(const Machine& machine) {
  std::vector<Tool> tools;
  for (const std::string_view name : preset_names()) {
    Tool tool{.name = std::string(name)};
    if (add_rules(tool, {}, {tool.name}, {}, machine)) tools.push_back(std::move(tool));
  }
  return tools;
}

}  // namespace penstock::policy
