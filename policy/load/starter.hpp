#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/load/machine.hpp"

namespace penstock::policy {

/// A commented policy that allows the presets, or those of the built-in default if none is given. It names the
/// machine's npm and apt registries, so it means the same on any other. `schema` is the JSON Schema's path from it, or
/// empty.
Result<std::string> starter_policy(const std::vector<std::string>& presets, std::string_view schema,
                                   const Machine& machine);

/// The built-in policy in that form, as a run of this agent has it. `agent_preset` may be empty.
std::string built_in_as_starter(std::string_view agent_preset, const Machine& machine);

/// The tool that an agent's package managers become, so that no install script has the agent's key.
inline constexpr std::string_view packages_tool_name = "packages";
/// Those that this machine has, or npm if it has none.
std::vector<std::string> package_managers(const Machine& machine);

}  // namespace penstock::policy
