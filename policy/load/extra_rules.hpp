#pragma once

#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// Appends allow rules from the command line to `tool`. A rule is written as in a policy, but needs no quotes, and
/// may name one of the policy's credentials. After an error, the tool must not be used.
Status add_rules(Tool& tool, const std::vector<std::string>& rules, const std::vector<std::string>& presets,
                 const Policy& policy, const Machine& machine);

/// Appends limits from the command line, such as `tokens: 2M/day`. Call it once the tool has all its rules.
Status add_limits(Tool& tool, const std::vector<std::string>& limits);

/// A tool for each preset that works on this machine. It has the preset's name, and allows only that preset.
std::vector<Tool> preset_tools(const Machine& machine);

}  // namespace penstock::policy
