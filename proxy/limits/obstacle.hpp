#pragma once

#include <chrono>
#include <cstdint>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/rules/limit.hpp"

namespace penstock::limits {

/// A limit's figures, copied so that a ticket may outlive its policy.
struct Terms {
  static Terms of(const policy::Limit& limit, bool of_rule) {
    return {limit.kind, limit.per, of_rule, limit.count, limit.period, limit.layer};
  }

  policy::Limit::Kind kind;
  policy::Limit::Per per;
  bool of_rule;  // Else of the tool.
  std::uint64_t count;
  std::chrono::seconds period;
  policy::Layer layer = policy::Layer::tool;
};

/// Why a limit refuses.
struct Obstacle {
  enum class Kind { used_up, set_aside, too_many_clients, queue_full, waited_too_long };

  /// `rate_limited` or `budget_exhausted`, naming the limit, with a `retry_after` of at least 1.
  Error error() const;

  Kind kind;
  Terms terms;
  Duration wait;
  std::uint64_t needed = 1;
};

}  // namespace penstock::limits
