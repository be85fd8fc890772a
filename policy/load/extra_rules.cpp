#include "policy/load/extra_rules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/load/presets.hpp"
#include "policy/load/sections/sections.hpp"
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

void add_rule(Tool& tool, const std::string& text, Context& context) {
  const bool is_yaml = text.starts_with('{') || text.starts_with('"');
  is_yaml ? add(tool, Document(text).root(), context) : add(tool, scalar(text), context);
}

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
  const auto is_model = [](const Rule& rule) { return rule.as<ModelRule>() != nullptr; };
  for (const Limit& limit : read_limits(node)) {
    if (limit.is_for_models() && std::ranges::none_of(tool.allow, is_model)) {
      fail(node.position, "this would count nothing, since no rule has 'model'",
           "add a model's or an agent's preset, or a rule with 'model: {}'");
    }
    tool.limits.push_back(limit);
  }
}

}  // namespace

Status add_rules(Tool& tool, const std::vector<std::string>& rules, const std::vector<std::string>& presets,
                 const Policy& policy, const Machine& machine) {
  std::string option;
  const auto add_each = [&](std::string_view flag, const std::vector<std::string>& values, auto add_one) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      option = fmt::format("{}[{}]", flag, index);
      Context context{.file = option, .machine = machine};
      for (const auto& credential : policy.credentials) context.credentials[credential->name] = credential;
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

std::vector<Tool> preset_tools(const Machine& machine) {
  std::vector<Tool> tools;
  for (const std::string_view name : preset_names()) {
    Tool tool{.name = std::string(name)};
    if (add_rules(tool, {}, {tool.name}, {}, machine)) tools.push_back(std::move(tool));
  }
  return tools;
}

}  // namespace penstock::policy
