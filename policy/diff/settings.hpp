#pragma once

#include <vector>

#include "policy/diff/diff.hpp"

namespace penstock::policy::diff {

/// Adds the changes to all that is not a rule or a limit. A key that is not known to be harmless counts as unsure.
void compare_settings(const Policy& before, const Policy& after, std::vector<Change>& changes);

}  // namespace penstock::policy::diff
