#pragma once

#include <string>
#include <vector>

#include "policy/load/machine.hpp"

namespace penstock::policy::loader {

/// What `PROGRAM config get KEY` prints, for the user's own npm or Yarn. It runs outside any project. The answer is
/// kept until the program or `settings`, the text that decides it, changes. Empty if there is no such program or it
/// fails.
std::string ask_for_setting(const std::string& program, const std::string& key, const std::string& settings,
                            const Machine& machine);

}  // namespace penstock::policy::loader
