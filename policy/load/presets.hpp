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
  std::vector<Rule>
      storage;  // With the `login` hosts, where the client's own token must arrive. Never given a credential.
};

const std::vector<std::string_view>& preset_names();

/// By a name that a person typed.
Result<EmbeddedPreset> find_preset(std::string_view name);

/// For a preset with no host built in: the URLs, without logins, that the machine's settings give it.
std::optional<std::vector<std::string>> configured_mirrors(std::string_view preset, const Machine& machine);

/// What a rule with a `preset` key matches. Throws Mistake.
PresetRules read_preset(const Fields& rule, Context& context);

}  // namespace penstock::policy::loader
