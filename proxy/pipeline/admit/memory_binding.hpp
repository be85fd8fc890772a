#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/base/address.hpp"
#include "policy/rules/tool.hpp"
#include "proxy/grants/grant.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/net/signal.hpp"

namespace penstock::pipeline {

/// Binds a connection to the account and the lane of its client: a grant, or else a tool at one address.
class MemoryBinding : public net::Linked {
 public:
  /// Until `assign`, the client is the address alone. `held` is the connection's own charge, and must outlive this.
  MemoryBinding(net::MemoryBudget& budget, net::MemoryCharge& held, const IpAddress& address);

  void assign(const policy::Tool& tool, const grants::GrantPtr& grant);
  const net::AccountPtr& account() const { return held_.account(); }

  /// Ends when the connection must be closed, so that its client gives memory back.
  net::Task<> shedding();
  /// Set from then on.
  std::optional<Error> why_closed() const;

  /// The exchanges that the connection has now.
  std::size_t exchanges = 0;

 private:
  friend class MemoryBindings;

  net::MemoryBudget& budget_;
  net::MemoryCharge& held_;
  IpAddress address_;
  std::string tool_;
  std::uint64_t grant_ = 0;
  bool is_shed_ = false;
  net::Signal shed_;
};

/// One worker's connections.
class MemoryBindings {
 public:
  void add(MemoryBinding& connection) { connections_.push_back(connection); }
  /// Closes connections of the heaviest client, a few at a time, until the budget has room.
  net::Task<> relieve(net::MemoryBudget& budget);

 private:
  /// A small part of the account's connections: those with the most exchanges, and of those the newest.
  std::vector<MemoryBinding*> busiest_of(const net::AccountPtr& account);

  net::LinkedList<MemoryBinding> connections_;
  bool is_relieving_ = false;
};

}  // namespace penstock::pipeline
