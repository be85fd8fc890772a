#pragma once

#include <memory>

#include "proxy/http/sides.hpp"
#include "proxy/upstream/connector.hpp"
#include "proxy/upstream/idle_connections.hpp"

namespace penstock::upstream {

/// The use of a connection for one exchange. Dropping `side` gives a sound connection back to the pool.
struct Lease {
  std::unique_ptr<http::UpstreamSide> side;
  IpAddress address;
  bool reused;
};

enum class Reuse {
  freely,      // The request can be sent again if the connection turns out to be dead.
  if_checked,  // It cannot, so ask the kernel first.
  never,
};

/// One worker's upstream connections. Tools never share one, since some servers tie a login to the connection.
/// It must outlive its leases.
class Pool {
 public:
  explicit Pool(Connector connector) : connector_(std::move(connector)) {}

  net::Task<Result<Lease>> lease(const Target& target, Reuse reuse);

 private:
  Connector connector_;
  IdleConnections idle_;
};

}  // namespace penstock::upstream
