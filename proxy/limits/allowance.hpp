#pragma once

#include <span>
#include <vector>

#include "proxy/limits/ledger.hpp"

namespace penstock::limits {

/// What one call to a model has set aside of the `tokens` and `spend` budgets. Unless it is settled, all of that stays
/// counted. The ledger and the limits must outlive it.
class Allowance {
 public:
  struct Cost {
    std::uint64_t tokens = 0;
    std::uint64_t spend = 0;
  };

  Allowance(Ledger& ledger, const Client& client) : ledger_(&ledger), client_(client) {}

  /// Before `reserve`. Other kinds of limit, and those that it has, are left out.
  void add(std::span<const policy::Limit> limits, bool of_rule);
  bool has_spend() const;

  /// Sets aside as much of `most` as there is room for. Fails, taking nothing, unless every budget has `least`.
  net::Task<Status> reserve(Cost least, Cost most);
  /// Call one of these once. The second is for a call that may have used more than is known.
  void settle(Cost used);
  void settle_at_least(Cost used);

 private:
  Ledger* ledger_;
  Client client_;
  std::vector<Draw> draws_;
};

}  // namespace penstock::limits
