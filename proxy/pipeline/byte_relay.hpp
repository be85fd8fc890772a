#pragma once

#include "proxy/net/stream.hpp"
#include "proxy/pipeline/journal.hpp"
#include "proxy/pipeline/meter.hpp"

namespace penstock::pipeline {

/// Moves bytes both ways unread, starting with what the streams' inputs hold, and passes on the end of each direction.
/// Succeeds once both have ended. Fails on a reset, when a budget runs out, or when nothing has moved for `idle`.
net::Task<Status> relay_bytes(net::Stream& client, net::Stream& upstream, Duration idle, Journal& journal,
                              Meters meters);

}  // namespace penstock::pipeline
