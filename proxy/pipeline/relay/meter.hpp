#pragma once

#include <cstdint>

#include "policy/rules/limit.hpp"
#include "proxy/http/message.hpp"
#include "proxy/limits/account.hpp"

namespace penstock::pipeline {

/// Charges one direction of an exchange to its byte budgets. It converts to false if there are none; then do not use
/// it.
class Meter {
 public:
  /// The account may be null, and must outlive the meter.
  Meter(limits::Account* account, policy::Limit::Kind kind)
      : account_(account != nullptr && account->has(kind) ? account : nullptr), kind_(kind) {}

  explicit operator bool() const { return account_ != nullptr; }

  net::Task<Status> expect(std::uint64_t size) const { return account_->expect(kind_, size); }
  bool try_charge(std::uint64_t size) const { return account_->try_spend(kind_, size); }
  /// Charges as much of `size` as the budgets have left, and returns that amount. Fails if nothing is left.
  net::Task<Result<std::uint64_t>> charge_some(std::uint64_t size) const { return account_->spend(kind_, size, 1); }
  net::Task<Status> charge_all(std::uint64_t size) const;

 private:
  limits::Account* account_;
  policy::Limit::Kind kind_;
};

struct Meters {
  explicit Meters(limits::Account* account)
      : up(account, policy::Limit::Kind::upload), down(account, policy::Limit::Kind::download) {}

  Meter up;
  Meter down;
};

// As HTTP/1.1 would write them, whatever the version.
std::uint64_t size_of(const http::Fields& fields);
std::uint64_t size_of(const http::RequestHead& request);

}  // namespace penstock::pipeline
