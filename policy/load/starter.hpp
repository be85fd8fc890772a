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

}  // namespace penstock::policy
