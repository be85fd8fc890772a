#pragma once

#include <span>
#include <vector>

#include "policy/tool.hpp"
#include "policy/types/host.hpp"

namespace penstock::upstream {

/// Where an allowed request is to go, and on whose authority. Borrows everything.
struct Target {
  const Authority& authority;
  bool tls;
  const policy::Tool& tool;
  const policy::Rule& rule;
  bool only_http_1 = false;
};

/// An endpoint that may be dialled. Only the AddressCheck can make one.
class CheckedEndpoint {
 public:
  const Endpoint& get() const { return endpoint_; }

 private:
  friend class AddressCheck;
  explicit CheckedEndpoint(const Endpoint& endpoint) : endpoint_(endpoint) {}

  Endpoint endpoint_;
};

/// Holds each address against the policy and against the proxy's own listeners. Immutable.
class AddressCheck {
 public:
  explicit AddressCheck(std::vector<Endpoint> own_listeners) : own_listeners_(std::move(own_listeners)) {}

  Result<CheckedEndpoint> check(const Target& target, const IpAddress& address) const;
  /// Those that pass. If none does, the error is the first one's.
  Result<std::vector<CheckedEndpoint>> check_each(const Target& target, std::span<const IpAddress> addresses) const;

 private:
  bool is_own(const Endpoint& endpoint) const;

  std::vector<Endpoint> own_listeners_;
};

}  // namespace penstock::upstream
