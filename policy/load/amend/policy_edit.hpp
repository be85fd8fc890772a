#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/load/machine.hpp"

// Adds a typed rule to a policy as its owner wrote it. Text is only inserted, so comments and layout stay.
namespace penstock::policy {

/// The text with the rule at the end of the tool's `allow`, or unchanged if it is there already. Fails unless the
/// result reads back as the old policy and that rule, and nothing else.
Result<std::string> insert_rule(const std::string& text, std::string_view tool, const std::string& rule);

/// Does that to a file, if the result loads. The file keeps its inode, and so its owner, its links, and the mounts that
/// guard it in a sandbox.
Status save_rule(const std::string& path, std::string_view tool, const std::string& rule, const Machine& machine);

/// Writes the user's first policy: the built-in one as a run of that agent has it, and the rule. Gives its path.
Result<std::string> create_user_policy(std::string_view agent_preset, std::string_view tool, const std::string& rule,
                                       const Machine& machine);

}  // namespace penstock::policy
