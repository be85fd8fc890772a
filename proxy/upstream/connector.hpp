#pragma once

#include <memory>

#include "proxy/dns/resolver.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/tls/session_cache.hpp"
#include "proxy/tls/stream.hpp"
#include "proxy/upstream/address_check.hpp"
#include "proxy/upstream/parent.hpp"

namespace penstock::upstream {

struct Connection {
  std::unique_ptr<net::Stream> stream;
  IpAddress address;  // The upstream's, or the parent proxy's if that resolved the name.
};

/// Opens new connections for one worker: one lookup, the address check, a dial (through the parent proxy,
/// if there is one), then TLS verified for the host.
class Connector {
 public:
  /// The check, the TLS settings and the parent must outlive it.
  Connector(net::Resolver resolver, const AddressCheck& check, const net::UpstreamTls& tls, Duration timeout,
            const Parent* parent = nullptr)
      : resolver_(std::move(resolver)), check_(check), tls_(tls), timeout_(timeout), parent_(parent) {}

  /// With a resolver of its own, on the calling thread's Loop.
  static Result<Connector> create(const policy::Upstream& settings, const AddressCheck& check,
                                  const net::UpstreamTls& tls, const Parent* parent);

  /// The lookup and the address check alone. Empty if the parent resolves the name.
  net::Task<Result<std::vector<IpAddress>>> look_up(const Target& target);
  net::Task<Result<Connection>> connect(const Target& target);
  /// For a protocol that asks for TLS on a connection that it has begun without.
  net::Task<Status> secure(net::Stream& stream, const Target& target);
  /// For a request of the proxy's own, over HTTP/1.1. No rule is involved.
  net::Task<Result<Connection>> connect_to_service(const Authority& authority, bool tls, bool only_loopback);
  const AddressCheck& address_check() const { return check_; }
  void set_timeout(Duration timeout) { timeout_ = timeout; }

 private:
  struct Way {
    const Authority& authority;
    bool tls;
    bool only_http_1;
    const Target* target;  // Null for a service.
    bool only_loopback = false;
  };

  net::Task<Result<Connection>> open(Way way);
  net::Task<Status> start_tls(net::Stream& stream, const Way& way, net::Offer offer, net::Deadline& deadline);
  bool goes_through_parent(const Way& way) const;
  net::Task<Result<std::vector<CheckedEndpoint>>> endpoints_of(const Way& way, net::Deadline& deadline);
  net::Task<Result<Connection>> reach(const Way& way, net::Deadline& deadline);
  /// Has the parent connect to `endpoint`, or with none to the way's name.
  net::Task<Result<Connection>> ask_parent(const Way& way, std::optional<CheckedEndpoint> endpoint);

  net::Resolver resolver_;
  const AddressCheck& check_;
  const net::UpstreamTls& tls_;
  Duration timeout_;
  const Parent* parent_;
  net::SessionCache sessions_;
};

}  // namespace penstock::upstream
