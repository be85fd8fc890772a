#pragma once

#include <cstddef>
#include <vector>

#include "policy/base/secret.hpp"

namespace penstock::redaction {

/// The most bytes that a spelling has for each of the secret's.
inline constexpr std::size_t max_spelling_growth = 4;

/// The distinct literals that stand for a secret, itself first. Escapes are not among them: they have too many
/// mixtures, and are undone in the text instead.
std::vector<Secret> spellings_of(const Secret& secret);

}  // namespace penstock::redaction
