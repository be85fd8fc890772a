#pragma once

#include <span>
#include <vector>

#include "proxy/limits/ledger.hpp"
#include "proxy/limits/limiter.hpp"

namespace penstock::limits {

/// What one call to a model has set aside of the `tokens` and `spend` budgets. Unless it is settled, all of that stays
/// counted. The limiter and the limits must outlive it.
class Allowance {
 public:
  struct Cost {
    std::uint64_t tokens = 0;
    std::uint64_t spend = 0;
  };

  Allowance(Limiter& limiter, const Client& client) : limiter_(limiter), client_(client) {}
  Allowance(const Allowance&) = delete;
  ~Allowance() { close(); }

  /// Before `reserve`. Other kinds of limit, and those that it has, are left out.
  void add(std::span<const policy::Limit> limits, bool of_rule);
  bool has_spend() const;

  /// Sets aside as much of `most` as there is room for. Fails, taking nothing, unless every budget has `least`. The
  /// error advises a short wait if only the estimates of open calls are in the way.
  net::Task<Status> reserve(Cost least, Cost most);
  /// Call one of these once. The second is for a call that may have used more than is known.
  void settle(Cost used);
  void settle_at_least(Cost used);

 private:
  void close();

  Limiter& limiter_;
  Client client_;
  std::vector<Draw> draws_;
  bool is_open_ = false;
};

}  // namespace penstock::limits
