#pragma once

#include <optional>
#include <string>

#include "policy/load/machine.hpp"

namespace penstock::policy {

/// The file that `load_chosen` reads. Unset for the built-in default.
std::optional<std::string> chosen_file(const std::optional<std::string>& flag, const Machine& machine = this_machine());

}  // namespace penstock::policy
