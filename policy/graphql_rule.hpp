#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "policy/glob.hpp"

namespace penstock::policy {

struct GraphqlRule {
  std::vector<std::string> mutations;  // Globs for top-level fields.

  bool permits_mutation(std::string_view field) const {
    return std::ranges::any_of(mutations, [&](const std::string& glob) { return matches_glob(glob, field); });
  }
};

}  // namespace penstock::policy
