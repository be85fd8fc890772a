#pragma once

#include <string_view>

#include "policy/loader/mistake.hpp"

namespace penstock::policy::loader {

/// Fails if `word`, a key or a value in `place`, asks for a feature that this version lacks.
void refuse_if_unsupported(std::string_view place, std::string_view word, Position position);

}  // namespace penstock::policy::loader
