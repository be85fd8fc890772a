#pragma once

#include <string>
#include <vector>

#include "policy/loader/machine.hpp"

// The URLs that the operator's own package managers are set to use, as their settings spell them: one may hold a
// password. Only user and system settings are read, never the working directory's, and no program is run.
namespace penstock::policy::loader {

/// At most one.
std::vector<std::string> npm_registries(const Machine& machine);
std::vector<std::string> apt_repositories(const Machine& machine);

}  // namespace penstock::policy::loader
