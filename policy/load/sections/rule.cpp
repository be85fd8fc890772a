#include <algorithm>

#include <fmt/format.h>

#include "policy/load/presets.hpp"
#include "policy/load/rule_scope.hpp"
#include "policy/load/sections/rule_credential.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy::loader {
namespace {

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
    rule.protocol = read;
  }
}

// The keys that do not change what a rule matches, but for the credential.
void read_settings(const Fields& fields, Rule& rule) {
  if (const Node* name = fields.find("name")) rule.name = read_rule_name(*name);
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

  static const auto keys =
      with_protocol_keys({"host", "ports", "methods", "paths", "preset"},
                         {"name", "mode", "addresses", "credential", "limits", "redaction", "approval", "audit"});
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

}  // namespace penstock::policy::loader
