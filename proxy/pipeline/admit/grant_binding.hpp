#pragma once

#include <unordered_map>

#include "policy/base/error.hpp"
#include "proxy/grants/grant.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::pipeline {

/// Binds a connection to the grant of its latest request, so that the connection closes when the grant ends.
class GrantBinding : public net::Linked {
 public:
  /// Null if that request had none.
  const grants::GrantPtr& grant() const { return grant_; }
  /// Ends when the connection must be closed.
  net::Task<> grant_end();
  /// Set once the connection must be closed.
  std::optional<Error> why_closed() const;

 private:
  friend class GrantBindings;

  grants::GrantPtr grant_;
  bool evicted_ = false;
  net::Signal changed_;
};

/// One worker's connections, by grant. Holds an entry for each live grant at most.
class GrantBindings {
 public:
  /// The grant must be null, or have been checked as live in this turn of the loop. Otherwise `evict` could miss it.
  void bind(GrantBinding& grant_binding, const grants::GrantPtr& grant);
  /// Closes the connections of a grant that has ended.
  void evict(const grants::Grant& grant);

 private:
  std::unordered_map<std::uint64_t, net::LinkedList<GrantBinding>> by_grant_;
};

}  // namespace penstock::pipeline
