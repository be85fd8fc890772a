#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/load/context.hpp"
#include "policy/load/embedded.hpp"
#include "policy/rules/rule.hpp"
#include "policy/yaml/fields.hpp"

namespace penstock::policy::loader {

struct PresetRules {
  std::vector<Rule> api;
  std::vector<Rule> storage;  // With the `account` and `login` hosts. The rule's `credential` goes to none of these.
};

const std::vector<std::string_view>& preset_names();

/// By a name that a person typed.
Result<EmbeddedPreset> find_preset(std::string_view name);

/// For a preset with no host built in: the URLs, without logins, that the machine's settings give it.
std::optional<std::vector<std::string>> configured_mirrors(std::string_view preset, const Machine& machine);

/// What the agents send home and work without. Each rule has one host, and one path at most.
const std::vector<Rule>& telemetry_rules();
/// The path is empty for a whole connection.
bool is_telemetry(const Host& host, std::string_view path);

/// What a rule with a `preset` key matches. Throws Mistake.
PresetRules read_preset(const Fields& rule, Context& context);

}  // namespace penstock::policy::loader
