#pragma once

#include <vector>

#include "policy/rules/tool.hpp"

namespace penstock::policy {

/// Of rules that let a forge's own API do what the tool's git rules refuse, or that take a git rule's requests without
/// its credential.
void warn_of_git_rules(const Tool& tool, std::vector<Warning>& warnings);

}  // namespace penstock::policy
