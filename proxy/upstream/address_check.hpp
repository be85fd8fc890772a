#pragma once

#include <optional>
#include <span>
#include <vector>

#include "policy/base/host.hpp"
#include "policy/decide/requester.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::net {
class ClientIdentity;
}

namespace penstock::upstream {

/// Where an allowed request is to go, and on whose authority. Borrows everything.
struct Target {
  const Authority& authority;
  bool tls;
  policy::Requester requester;
  const policy::Rule& rule;
  bool only_http_1 = false;
  /// Without TLS nothing is negotiated, so the upstream gets the version that the client expects of it.
  bool client_speaks_http_2 = false;
  /// What the host resolves to, if it has been looked up already.
  std::span<const IpAddress> addresses{};
  std::shared_ptr<const net::ClientIdentity> identity{};  // To present in TLS. May be null.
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
  /// The parent, if any, must outlive it. `synthetic` is the range of the DNS listener, if there is one.
  explicit AddressCheck(std::vector<Endpoint> own_listeners, const policy::ParentProxy* parent = nullptr,
                        std::optional<Cidr> synthetic = {})
      : own_listeners_(std::move(own_listeners)), parent_(parent), synthetic_(synthetic) {}

  /// Where the parent resolves the target's name, the only address that a connection has is the parent's, so that is
  /// what `address` is taken for. This depends on the host alone, so it holds for a pooled connection too.
  Result<CheckedEndpoint> check(const Target& target, const IpAddress& address) const;
  /// Those that pass. If none does, the error is the first one's.
  Result<std::vector<CheckedEndpoint>> check_each(const Target& target, std::span<const IpAddress> addresses) const;
  /// The same for a service that the policy names, such as the parent or an issuer. It may be private.
  Result<std::vector<CheckedEndpoint>> check_service(std::span<const IpAddress> addresses, std::uint16_t port,
                                                     bool only_loopback = false) const;

 private:
  bool is_own(const Endpoint& endpoint) const;
  Result<CheckedEndpoint> check_service(const Endpoint& endpoint, bool only_loopback) const;

  std::vector<Endpoint> own_listeners_;
  const policy::ParentProxy* parent_;
  std::optional<Cidr> synthetic_;
};

}  // namespace penstock::upstream
