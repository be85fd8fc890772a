#pragma once

#include "proxy/net/task.hpp"
#include "proxy/net/wire.hpp"

namespace penstock::net {

/// How many of the bytes that a socket has taken its peer has yet to acknowledge.
int unacknowledged(int socket);

/// Ends when the peer has all that it was sent, or is gone. A reset before then would drop the rest.
Task<> delivery(const Wire& wire);

}  // namespace penstock::net
