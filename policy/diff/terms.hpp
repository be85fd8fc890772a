#pragma once

#include <span>
#include <string>
#include <vector>

#include "policy/diff/diff.hpp"
#include "policy/diff/view.hpp"

// Whether a request that both policies allow now passes more easily.
namespace penstock::policy::diff {

struct Easing {
  Change::Kind kind;
  std::string what;
};

/// The request was `old_rule`'s, and is `new_rule`'s.
std::vector<Easing> easings(const Side& before, const Rule& old_rule, const Side& after, const Rule& new_rule);

/// One of `limits` that admits no more than `limit`. May be null.
const Limit* as_strict(const Limit& limit, std::span<const Limit> limits);

/// "60 requests in 60 s"
std::string describe(const Limit& limit);
/// "rule a.allow[0] (GET example.com:443,80)"
std::string mention(const Rule& rule);

}  // namespace penstock::policy::diff
