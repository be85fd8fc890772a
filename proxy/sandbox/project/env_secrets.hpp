#pragma once

#include <vector>

#include "policy/base/secret.hpp"
#include "policy/load/machine.hpp"

namespace penstock::sandbox {

/// The values of secret-named variables in the project's `.env` files that git does not track, down to two directories
/// deep. A value that an example or a tracked file has too is no secret.
std::vector<Secret> env_file_secrets(const policy::Machine& machine);

}  // namespace penstock::sandbox
