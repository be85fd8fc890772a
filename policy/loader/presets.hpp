#pragma once

#include <string_view>
#include <vector>

#include "policy/loader/context.hpp"
#include "policy/loader/fields.hpp"
#include "policy/rule.hpp"

namespace penstock::policy::loader {

struct PresetRules {
  std::vector<Rule> api;
  std::vector<Rule> storage;  // Never given a credential.
};

const std::vector<std::string_view>& preset_names();

/// What a rule with a `preset` key matches. Throws Mistake.
PresetRules read_preset(const Fields& rule, Context& context);

}  // namespace penstock::policy::loader
