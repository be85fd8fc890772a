#pragma once

#include <memory>

#include "proxy/http/sides.hpp"
#include "proxy/upstream/connector.hpp"
#include "proxy/upstream/idle_connections.hpp"
#include "proxy/upstream/shared_connections.hpp"

namespace penstock::upstream {

/// The use of a connection for one exchange. Dropping `side` gives a sound connection back to the pool.
struct Lease {
  std::unique_ptr<http::UpstreamSide> side;
  IpAddress address;
  bool reused;  // If it fails unanswered, another connection may well work.
};

enum class Reuse {
  freely,      // The request can be sent again if the connection turns out to be dead.
  if_checked,  // It cannot, so ask the kernel first.
  never,
};

/// One worker's upstream connections. Tools never share one, since some servers tie a login to the connection. One
/// that has a client certificate serves only its own rule.
/// It must outlive its leases.
class Pool {
 public:
  explicit Pool(Connector connector) : connector_(std::move(connector)) {}

  /// The target must outlive the lease.
  net::Task<Result<Lease>> lease(const Target& target, Reuse reuse);
  /// No connection that is open now is leased again.
  void start_afresh() { ++generation_; }
  /// For connections that are never pooled.
  Connector& connector() { return connector_; }

 private:
  /// Either kind of connection; `exclusive` has no stream if it is the shared one.
  struct Found {
    Connection exclusive;
    std::shared_ptr<http::h2::UpstreamConnection> shared;
    bool reused;
  };

  std::optional<Connection> take_idle(const std::string& key, const Target& target, Reuse reuse);
  net::Task<Result<Found>> find(const std::string& key, const Target& target, Reuse reuse);
  net::Task<std::shared_ptr<http::h2::UpstreamConnection>> find_shared(const Target& target);

  Connector connector_;
  IdleConnections idle_;
  Origins origins_;
  std::uint64_t generation_ = 0;
};

}  // namespace penstock::upstream
