#pragma once

#include <vector>

#include "proxy/limits/ledger.hpp"

namespace penstock::limits {

/// What one exchange has taken from a ledger. What it has not spent goes back when it is destroyed. It stays on one
/// thread, with one task at a time for each kind. The ledger and the limits must outlive it.
class Account {
 public:
  using Kind = policy::Limit::Kind;

  /// A stream takes ahead from a shared ledger as much as it has moved so far, up to this and 1/64 of the budget.
  static constexpr std::uint64_t max_block = std::uint64_t{8} << 20U;

  Account(Ledger& ledger, const Clock& clock, const Client& client) : ledger_(ledger), clock_(clock), client_(client) {}
  Account(const Account&) = delete;
  ~Account();

  /// Only before `open`.
  void add(const policy::Limit& limit, bool of_rule) { credits_.push_back({{&limit, of_rule}}); }
  bool has(Kind kind) const;

  /// Counts the request and sets `upload` bytes aside. Fails, taking nothing, if that or any budget has no room.
  net::Task<Status> open(std::uint64_t upload);
  /// Sets aside all of a body of known size, or nothing.
  net::Task<Status> expect(Kind kind, std::uint64_t size);
  /// Spends from what is in hand, if that is enough.
  bool try_spend(Kind kind, std::uint64_t size);
  /// Spends as much of `size` as the budgets allow, and says how much. Fails if that would be under `least`.
  net::Task<Result<std::uint64_t>> spend(Kind kind, std::uint64_t size, std::uint64_t least);
  /// For a request that was refused before anything was sent: gives back what was spent too.
  void refund();

 private:
  struct Credit {
    bool is(Kind kind) const { return draw.limit->kind == kind; }
    bool covers(std::uint64_t size, Instant now) const { return size == 0 || (size <= left && now <= good_until); }

    Draw draw;
    std::uint64_t left = 0;      // Of `draw.taken`.
    std::uint64_t expected = 0;  // Still to come, where that is known.
    std::uint64_t spent = 0;
    Instant good_until{};
  };

  net::Task<Status> renew(std::vector<Credit*> credits);
  void release(Credit& credit);
  void deduct(Kind kind, std::uint64_t size);

  Ledger& ledger_;
  const Clock& clock_;
  Client client_;
  std::vector<Credit> credits_;
};

}  // namespace penstock::limits
