#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"

struct ssl_st;

namespace penstock::net {

/// A certificate that the proxy presents to an upstream, with its chain and key. Immutable.
class ClientIdentity {
 public:
  /// From PEM. Fails unless the key is the certificate's, and the certificate is valid now. No error shows either.
  static Result<std::shared_ptr<const ClientIdentity>> load(std::string_view chain, const Secret& key, WallTime now);
  ~ClientIdentity();

  bool install(ssl_st* ssl) const;
  WallTime not_after() const { return not_after_; }
  /// Differs for each chain.
  const std::string& digest() const { return digest_; }

 private:
  struct Parts;
  ClientIdentity();

  std::unique_ptr<Parts> parts_;
  WallTime not_after_;
  std::string digest_;
};

}  // namespace penstock::net
