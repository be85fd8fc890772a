#pragma once

#include <set>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/protocols/graphql/rule.hpp"

namespace penstock::protocols {

/// All that some documents could make a server do, whichever operation it picks and whatever the variables are.
struct GraphqlEffects {
  std::set<std::string> operations;  // "mutation Rename", or the keyword alone if it has no name.
  std::set<std::string> mutations;   // The top-level fields of the mutations, through all fragments.
  bool subscribes = false;

  /// About how many bytes of memory it has.
  std::size_t footprint() const;
};

/// Adds a document's effects. Fails on bad syntax, and on fragments that are missing, repeated or in a cycle.
Status read_graphql_document(std::string_view text, GraphqlEffects& effects);

/// The error says what was refused, and what in the rule would permit it.
Status check(const policy::GraphqlRule& rule, const GraphqlEffects& effects);

}  // namespace penstock::protocols
