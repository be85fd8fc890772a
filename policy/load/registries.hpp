#pragma once

#include <set>
#include <string>
#include <vector>

#include "policy/load/machine.hpp"

// The URLs that the operator's own package managers are set to use, as their settings spell them: one may hold a
// password. Only user and system settings are read, never the working directory's.
namespace penstock::policy::loader {

/// npm's, then Yarn's. Where no setting names one, the program is asked for its default.
std::vector<std::string> npm_registries(const Machine& machine);
std::vector<std::string> apt_repositories(const Machine& machine);

/// Every file that could give the `npm` preset its host, whether or not it exists or is overruled now. All absolute.
std::set<std::string> npm_settings_files(const Machine& machine);

}  // namespace penstock::policy::loader
