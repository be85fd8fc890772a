#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/presets.hpp"
#include "policy/load/rule_scope.hpp"
#include "policy/load/sections/rule_credential.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/schedule.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::size_t max_rules = 100'000;

std::shared_ptr<const Schedule> read_when(const Node& node) {
  const Fields fields(node, "'when'", {"days", "hours", "zone"});
  const auto words = [&](std::string_view key) {
    std::vector<std::string> found;
    if (fields.find(key) == nullptr) return found;
    for (const Node* item : read_filled_list(*fields.find(key), key)) {
      for (std::string_view rest = read_text(*item, key); !rest.empty();)
        found.emplace_back(trim(take_until(rest, ',')));
    }
    return found;
  };
  if (fields.find("hours") == nullptr) fields.need("days", "mon-fri");
  const Node* zone = fields.find("zone");
  Result<Schedule> schedule = Schedule::parse(words("days"), words("hours"),
                                              std::string(zone != nullptr ? read_text(*zone, "a time zone") : "UTC"));
  if (!schedule) throw Mistake{node.position, schedule.error().message};
  return std::make_shared<const Schedule>(std::move(*schedule));
}

/// Bounds only say what may pass. How it passes is the tool's business.
void check_only_bounds(const Node& node, Layer layer) {
  for (const auto& [key, value] : node.entries) {
    const bool is_a_setting = key->text == "credential" || key->text == "limits" || key->text == "redaction" ||
                              key->text == "audit" || key->text == "postgres" ||
                              (key->text == "addresses" && layer == Layer::grant);
    if (key->text == "mode" && equals_ignoring_case(value->text, "inspect")) {
      fail(key->position, "this would not keep tunnels out", "list 'methods' or 'paths' instead, which does");
    }
    if (!is_a_setting) continue;
    fail(key->position,
         fmt::format("'{}' has no meaning in a rule of the {}, which only narrows", key->text, name_of(layer)),
         "remove it, or set it on the tool's rule");
  }
}

std::string read_rule_name(const Node& node) {
  const std::string_view name = read_text(node, "a name");
  // Brackets are kept for the ids of rules that have no name.
  if (name.size() <= 128 && name.find('[') == std::string_view::npos) return std::string(name);
  fail(node.position, "this cannot be a rule's name", "use up to 128 characters, with no [");
}

void read_mode(const Node& node, const Fields& fields, Rule& rule) {
  rule.mode = static_cast<Mode>(read_choice(node, "rule mode", {"inspect", "passthrough", "tcp"}));
  if (!rule.is_opaque()) return;
  const std::string why = fmt::format("cannot be enforced with 'mode: {}', which sees no requests", name_of(rule.mode));
  constexpr std::string_view fix = "remove it, or remove 'mode'";
  fields.forbid(with_protocol_keys({"methods", "paths"}, {"approval", "credential", "redaction", "preset"}), why, fix);
  if (rule.has_http_keys()) fail(node.position, "the path in 'host' " + why, fix);
}

void make_tunnel(std::string_view key, const Protocol& protocol, const Fields& fields, Rule& rule) {
  const std::string why = fmt::format("has no meaning with '{}', which is not HTTP", key);
  fields.forbid({"mode", "methods", "paths", "approval", "redaction"}, why, "remove it");
  if (rule.has_http_keys()) fail(fields.find("host")->position, "the path in 'host' " + why, "remove it");
  rule.mode = Mode::tcp;
  if (fields.find("ports") == nullptr && rule.ports.size() > 1) rule.ports = {protocol.tunnel_port};
}

void read_protocol(const Fields& fields, Rule& rule) {
  for (std::size_t position = 0; position < std::size(all_protocols); ++position) {
    const auto& [key, protocol] = all_protocols[position];
    const Node* node = fields.find(key);
    if (node == nullptr) continue;
    std::vector<std::string_view> others = with_protocol_keys({"preset"});
    std::erase(others, key);
    // On a preset, a key changes those of its rules that have that key already.
    const bool is_preset = fields.find("preset") != nullptr;
    if (is_preset) std::erase(others, "preset");
    fields.forbid(others, fmt::format("cannot share a rule with '{}'", key), "write a rule for each");
    if (is_preset && (!rule.protocol || rule.protocol->key != key)) continue;
    if (protocol->tunnel_port != 0) make_tunnel(key, *protocol, fields, rule);
    const std::shared_ptr<ProtocolRule> read = protocol->read(*node, fields, rule);
    read->key = key;
    read->position = position;
    read->settings = canonical_text(*node);
    rule.protocol = read;
  }
}

// The keys that do not change what a rule matches, but for the credential.
void read_settings(const Fields& fields, Rule& rule) {
  if (const Node* name = fields.find("name")) rule.name = read_rule_name(*name);
  if (const Node* when = fields.find("when")) rule.when = read_when(*when);
  if (const Node* mode = fields.find("mode")) read_mode(*mode, fields, rule);
  if (const Node* addresses = fields.find("addresses"); addresses != nullptr && !read_list(*addresses).empty()) {
    rule.addresses = read_networks(*addresses, "addresses");
  }
  if (const Node* approval = fields.find("approval")) rule.approval = read_bool(*approval);
  read_protocol(fields, rule);
  if (const Node* limits = fields.find("limits")) rule.limits = read_limits(*limits);
  if (const Node* redaction = fields.find("redaction")) rule.request_redaction = read_rule_redaction(*redaction);
  if (const Node* audit = fields.find("audit")) rule.audit_detail = read_rule_audit(*audit);
}

}  // namespace

std::vector<Rule> read_rule(const Node& node, Effect effect, Context& context) {
  if (node.is_scalar()) {
    if (std::ranges::count(preset_names(), node.text) != 0) {
      fail(node.position, fmt::format("'{}' is a preset, not a host", node.text),
           fmt::format("write 'preset: {0}', or 'host: {0}' for a host of that name", node.text));
    }
    return {read_scope(node, effect, context)};
  }

  static const auto keys = with_protocol_keys(
      {"host", "ports", "methods", "paths", "preset"},
      {"name", "when", "mode", "addresses", "credential", "limits", "redaction", "approval", "audit"});
  const Fields fields(node, "rule", keys);
  if (effect == Effect::deny) {
    fields.forbid(
        with_protocol_keys({"preset"}, {"mode", "addresses", "credential", "limits", "approval", "redaction"}),
        "has no meaning in a deny rule", "remove it, or move the rule to 'allow'");
  }
  PresetRules rules = fields.find("preset") != nullptr ? read_preset(fields, context)
                                                       : PresetRules{.api = {read_scope(fields, effect, context)}};
  const Node* credential = fields.find("credential");
  const bool takes_any_key =
      credential != nullptr && credential->text == "none" && !context.credentials.contains("none");
  if (credential != nullptr && !takes_any_key) attach_credential(*credential, rules.api, context);
  std::ranges::move(rules.storage, std::back_inserter(rules.api));
  for (Rule& rule : rules.api) {
    if (context.is_included) rule.request_redaction.reset();  // A preset's may be weaker than the root's.
    read_settings(fields, rule);
    if (takes_any_key) rule.entrance = Entrance::none;
  }
  for (const auto& [key, protocol] : all_protocols) {
    const auto has_it = [&name = key](const Rule& rule) { return rule.protocol && rule.protocol->key == name; };
    if (fields.find(key) != nullptr && std::ranges::none_of(rules.api, has_it)) {
      fields.forbid({"preset"}, fmt::format("cannot share a rule with '{}'", key), "write a rule for each");
    }
  }
  return std::move(rules.api);
}

std::vector<Rule> read_rules(const Node& node, Effect effect, Layer layer, std::string_view owner,
                             std::map<std::string, int>& names, Context& context) {
  std::vector<Rule> rules;
  std::size_t index = 0;
  for (const Node* item : read_list(node)) {
    if (layer != Layer::tool) check_only_bounds(*item, layer);
    std::vector<Rule> group = read_rule(*item, effect, context);
    context.rule_count += group.size();
    if (context.rule_count > max_rules) {
      fail(item->position, "the policy has more than 100,000 rules", "join some with wildcards or 'paths'");
    }
    if (!group.empty() && !group.front().name.empty()) {
      if (const auto [first, is_new] = names.emplace(group.front().name, item->position.line); !is_new) {
        fail(item->position, fmt::format("the rule on line {} has this name too", first->second), "rename one of them");
      }
    }
    const std::string id = fmt::format("{}.{}[{}]", owner, effect == Effect::allow ? "allow" : "deny", index++);
    for (Rule& rule : group) {
      rule.id = rule.name.empty() ? id : rule.name;
      rule.location = context.locate(*item);
      rule.layer = layer;
      if (layer != Layer::tool) {
        rule.mode = Mode::inspect;       // A whole port takes in its tunnels too.
        rule.request_redaction.reset();  // A preset's, which has no effect here.
      }
      rules.push_back(std::move(rule));
    }
  }
  return rules;
}

std::shared_ptr<const Bounds> read_bounds(const Node& node, Layer layer, const std::string& name, Context& context) {
  const std::string_view owner = name_of(layer);
  const Fields fields(node, owner, {"allow", "deny", "limits"});
  const Node* allow = fields.find("allow");
  Bounds bounds{layer, allow != nullptr, {.name = name, .location = context.locate(node)}};
  Tool& rules = bounds.rules;
  std::map<std::string, int> names;
  if (allow != nullptr) rules.allow = read_rules(*allow, Effect::allow, layer, owner, names, context);
  if (const Node* deny = fields.find("deny"))
    rules.deny = read_rules(*deny, Effect::deny, layer, owner, names, context);
  if (const Node* limits = fields.find("limits")) rules.limits = read_limits(*limits);
  for (Limit& limit : rules.limits) {
    limit.layer = layer;
    if (layer == Layer::grant) limit.per = Limit::Per::client;
  }
  prepare(rules);
  return std::make_shared<const Bounds>(std::move(bounds));
}

}  // namespace penstock::policy::loader
