#pragma once

#include <string>

#include "policy/rules/tool.hpp"

// How the requests of one rule compare with another's, with no request at hand.
namespace penstock::policy {

/// Whether `outer` matches every request that `inner` does, wherever both apply. False where that is not plain to see.
bool covers_requests(const Rule& outer, const Rule& inner);
/// The same, with their hosts and ports.
bool covers(const Rule& outer, const Rule& inner);

/// Whether both have one protocol's key, and that of `inner` permits no more. False where that is not plain to see.
bool protocol_stays_within(const Rule& inner, const Rule& outer);

/// Whether any rule has `model`, without which `tokens` and `spend` count nothing.
bool reads_model_calls(const Tool& tool);

/// From 0 for `none` to 3 for `block`.
int strictness_of(redaction::Action action);

/// False only if no request can match both, wherever both apply.
bool may_share_requests(const Rule& a, const Rule& b);
bool may_share_paths(const Rule& a, const Rule& b);
bool share_a_destination(const Rule& a, const Rule& b);

/// How much of an allow rule the bounds take away.
struct Excess {
  enum class Extent { none, part, all };
  Extent extent = Extent::none;
  std::string why;
};
Excess excess_of(const Rule& rule, const Bounds& bounds);

}  // namespace penstock::policy
