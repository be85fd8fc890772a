#pragma once

#include <memory>

#include "proxy/net/resolver.hpp"
#include "proxy/net/stream.hpp"
#include "proxy/upstream/address_check.hpp"

namespace penstock::upstream {

struct Connection {
  std::unique_ptr<net::Stream> stream;
  IpAddress address;
};

/// Opens new connections for one worker: one lookup, the address check, a dial, then TLS verified for the host.
class Connector {
 public:
  /// The check and the TLS settings must outlive it.
  Connector(net::Resolver resolver, const AddressCheck& check, const net::UpstreamTls& tls, Duration timeout)
      : resolver_(std::move(resolver)), check_(check), tls_(tls), timeout_(timeout) {}

  net::Task<Result<Connection>> connect(const Target& target);
  const AddressCheck& address_check() const { return check_; }

 private:
  net::Resolver resolver_;
  const AddressCheck& check_;
  const net::UpstreamTls& tls_;
  Duration timeout_;
};

}  // namespace penstock::upstream
