#pragma once

#include <memory>

#include "policy/base/clock.hpp"
#include "policy/base/host.hpp"

struct ssl_st;
struct x509_st;

namespace penstock::certs {

struct Issuer;

/// A server certificate for one host. Immutable; safe on any thread.
class Leaf {
 public:
  static Result<Leaf> mint(std::shared_ptr<const Issuer> issuer, const Host& host, WallTime now);

  /// Gives a connection the certificate, its key and its chain. The connection keeps references of its own.
  bool install(ssl_st* connection) const;

  /// False once it is time for a new one, which is well before it expires.
  bool is_fresh(WallTime now) const { return now >= fresh_from_ && now < fresh_until_; }

 private:
  Leaf() = default;

  std::shared_ptr<const Issuer> issuer_;
  std::shared_ptr<x509_st> certificate_;
  WallTime fresh_from_;
  WallTime fresh_until_;
};

}  // namespace penstock::certs
