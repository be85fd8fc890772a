#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/rules/limit.hpp"
#include "proxy/limits/client.hpp"
#include "proxy/limits/estimates.hpp"
#include "proxy/limits/ticket.hpp"
#include "proxy/net/task.hpp"

namespace penstock::limits {

class Account;
class CounterTable;
class Ledger;

/// Enforces limits. One per process, safe on any thread; counts follow Limit::key.
class Limiter {
 public:
  /// Requests that may wait for one `concurrent` limit.
  static constexpr std::size_t max_queued = 4096;
  /// Clients that one `per: client` limit tracks at a time. Others are refused.
  static constexpr std::size_t max_clients = 16384;

  explicit Limiter(const Clock& clock);
  ~Limiter();

  /// Before any other use: has requests and bytes counted in this ledger, which must outlive every account.
  void share(Ledger& ledger) { ledger_ = &ledger; }

  /// Takes from all of the limits that no account has, or from none.
  /// The ticket is queued when only `concurrent` is in the way; `requests`
  /// is then checked again, and counted, when its turn comes. With no limits, this neither locks nor allocates.
  Ticket reserve(std::span<const policy::Limit> tool_limits, std::span<const policy::Limit> rule_limits,
                 const Client& client);
  /// How much of the limit is not in use. The arguments must outlive the task.
  net::Task<Result<std::uint64_t>> left(const policy::Limit& limit, const Client& client);

  // These two are for an Allowance.
  Ledger& ledger() const { return *ledger_; }
  Estimates& estimates() { return estimates_; }

  /// An account, not yet open, for the budgets and for a shared `requests`. Null if there are none.
  std::unique_ptr<Account> account_for(std::span<const policy::Limit> tool_limits,
                                       std::span<const policy::Limit> rule_limits, const Client& client);

 private:
  friend class Ticket;
  using Wakes = std::vector<std::function<void()>>;

  bool is_in_ledger(const policy::Limit& limit) const;
  void when_ready(Reservation& reservation, std::function<void()> wake);
  void give_up(Reservation& reservation);
  void finish(Reservation& reservation, bool refund);
  Wakes serve_queues(const Reservation& finished);

  const Clock& clock_;
  std::unique_ptr<Ledger> own_ledger_;
  Ledger* ledger_ = own_ledger_.get();
  std::mutex mutex_;  // One for all, since a reservation spans several counters and takes well under a microsecond.
  std::unique_ptr<CounterTable> counters_;
  std::uint64_t arrivals_ = 0;
  Estimates estimates_;
};

}  // namespace penstock::limits
