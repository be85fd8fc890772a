#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/paths/glob.hpp"
#include "policy/rules/protocol_rule.hpp"

namespace penstock::policy {

/// A rule's `graphql` key.
struct GraphqlRule final : ProtocolRule {
  std::vector<std::string> mutations;  // Globs for top-level fields.

  bool permits_mutation(std::string_view field) const { return matches_any_glob(mutations, field); }
};

}  // namespace penstock::policy
