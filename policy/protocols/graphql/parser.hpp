#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::protocols {

/// Of the definitions, top-level fields and fragment spreads in one document.
inline constexpr std::size_t max_graphql_parts = 65536;

/// An operation or a fragment. "Top level" takes in inline fragments, and ends at a field's own selection.
struct GraphqlDefinition {
  std::string_view keyword;                  // query, mutation, subscription or fragment.
  std::string_view name;                     // Empty if it has none.
  std::vector<std::string_view> top_fields;  // By name, never by alias.
  std::vector<std::string_view> top_spreads;
  std::vector<std::string_view> spreads;  // At every level.
};

/// Checks the whole grammar of an executable document. The result borrows the text.
Result<std::vector<GraphqlDefinition>> parse_graphql(std::string_view text);

}  // namespace penstock::protocols
