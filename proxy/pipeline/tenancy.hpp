#pragma once

#include <unordered_map>

#include "policy/types/error.hpp"
#include "proxy/grants/grant.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::pipeline {

/// One connection's tie to the grant that its latest request came under.
class Tenancy : public net::Linked {
 public:
  /// Null if that request had none.
  const grants::GrantPtr& grant() const { return grant_; }
  /// Ends when the connection must be closed.
  net::Task<> eviction();
  /// Set once the connection must be closed.
  std::optional<Error> why_evicted() const;

 private:
  friend class Tenants;

  grants::GrantPtr grant_;
  bool evicted_ = false;
  net::Signal changed_;
};

/// One worker's connections, by grant. Holds an entry for each live grant at most.
class Tenants {
 public:
  /// The grant is null, or was found live in this turn of the loop, so that its `evict` is still to come.
  void move_in(Tenancy& tenancy, const grants::GrantPtr& grant);
  /// For a grant that has ended.
  void evict(const grants::Grant& grant);

 private:
  std::unordered_map<std::uint64_t, net::LinkedList<Tenancy>> by_grant_;
};

}  // namespace penstock::pipeline
