#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "policy/diff/view.hpp"

namespace penstock::policy::diff {

/// A new allow rule that could not be shown to stay within the old policy.
struct Doubt {
  const Rule* rule;
  std::string why;
};

/// For each limit of an old rule, in words, the keys of the limits that now count its requests.
using Heirs = std::map<std::string, std::set<std::string>>;

/// Tries to show, from the rules alone, that each request that `after` allows was allowed on terms no easier. It takes
/// for granted that the ceiling is no wider, since that is compared by itself.
std::vector<Doubt> find_doubts(const View& before, const View& after, Heirs& heirs);

}  // namespace penstock::policy::diff
