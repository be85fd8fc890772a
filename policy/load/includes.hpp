#pragma once

#include <vector>

#include "policy/load/context.hpp"
#include "policy/load/load.hpp"

namespace penstock::policy {

/// An error, with a line for each, if any included file has a problem.
Result<Policy> whole(Result<Policy> loaded);

}  // namespace penstock::policy

namespace penstock::policy::loader {

/// The entries of `include`, with their files yet to be read. Throws Mistake.
std::vector<Include> read_includes(const Node& node, const Context& context);

/// Adds each team's tools and tests to a policy whose root file has been read. Only a mistake of the root's is thrown.
void add_teams(Policy& policy, Context& context, const IncludeReader& reader);

}  // namespace penstock::policy::loader
