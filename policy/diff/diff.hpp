#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// One way in which a new policy treats requests otherwise than the old.
struct Change {
  /// `loosened` is any other widening, such as an approval that is no longer needed.
  enum class Kind : std::uint8_t { allowed, credentialed, unlimited, loosened, unsure, denied };

  bool widens() const { return kind != Kind::denied; }

  Kind kind;
  std::string tool;  // Empty for the ceiling, and for what concerns the whole policy.
  std::string what;
  std::string example;  // A request. Empty where none can stand for it.
};

/// By kind, widenings first. If none of them widens, the new policy lets through nothing that the old one did not, and
/// on no easier terms. Examples for rules with `when` lie in the week after `now`.
std::vector<Change> compare(const Policy& before, const Policy& after, WallTime now);

}  // namespace penstock::policy
