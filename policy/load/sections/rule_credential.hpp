#pragma once

#include <vector>

#include "policy/load/context.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy::loader {

/// Gives the rules the one credential or the several that a rule's `credential` names. Throws Mistake.
void attach_credential(const Node& node, std::vector<Rule>& rules, const Context& context);

}  // namespace penstock::policy::loader
