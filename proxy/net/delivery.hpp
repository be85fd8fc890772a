#pragma once

#include "proxy/net/task.hpp"
#include "proxy/net/upload.hpp"
#include "proxy/net/wire.hpp"

namespace penstock::net {

/// How many of the bytes that a socket has taken its peer has yet to acknowledge.
int unacknowledged(int socket);

/// Of what the socket has taken. Empty when the peer has it all, or is gone.
Progress progress_of(const Wire& wire);

/// Ends when the peer has all that it was sent, or is gone. A reset before then would drop the rest.
Task<> delivery(const Wire& wire);

}  // namespace penstock::net
