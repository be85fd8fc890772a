#pragma once

#include <set>
#include <string>

#include "policy/loader/machine.hpp"

namespace penstock::sandbox {

/// Every file that could give the `npm` preset its host, whether or not it exists or is overruled now. All absolute.
std::set<std::string> npm_settings_files(const policy::Machine& machine);

}  // namespace penstock::sandbox
