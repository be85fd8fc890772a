#pragma once

#include <vector>

#include "policy/rules/policy.hpp"
#include "proxy/server/options.hpp"

namespace penstock::server {

/// A listener that is open.
struct Listening {
  const policy::Listener& in(const policy::Policy& policy) const { return policy.server.listen[index]; }

  std::size_t index;  // In `server.listen`.
  ListenerSockets sockets;
  Endpoint endpoint;
  bool lent;  // The sockets are from another network namespace.
};

/// Takes over `lent`, or binds each listener if that is empty, unless it is in `inheritance`, which may be null.
Result<std::vector<Listening>> open_listeners(const std::vector<policy::Listener>& listeners,
                                              std::vector<ListenerSockets> lent, handover::Inheritance* inheritance);

}  // namespace penstock::server
