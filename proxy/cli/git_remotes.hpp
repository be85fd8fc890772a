#pragma once

#include <span>
#include <string>

#include "policy/load/machine.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::cli {

/// Adds the settings with which git reaches the ssh remotes of each host that has a `git` rule over HTTPS. They go
/// after any that the environment has. `project` may be empty; its remotes tell of unusual users and ports.
void rewrite_ssh_remotes(policy::Environment& environment, std::span<const policy::Tool> tools,
                         const std::string& project);

}  // namespace penstock::cli
