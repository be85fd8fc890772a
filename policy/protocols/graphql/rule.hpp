#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/paths/glob.hpp"
#include "policy/rules/protocol_rule.hpp"

namespace penstock::policy {

/// A rule's `graphql` key.
struct GraphqlRule final : ProtocolRule {
  std::vector<std::string> mutations;  // Globs for top-level fields.

  bool permits_mutation(std::string_view field) const {
    return std::ranges::any_of(mutations, [&](const std::string& glob) { return matches_glob(glob, field); });
  }
};

}  // namespace penstock::policy
