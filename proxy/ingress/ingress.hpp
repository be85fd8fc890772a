#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

/// Serves one connection of a proxy or transparent listener, until it ends or its grant does. The arrival has only
/// its client yet.
net::Task<> serve_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival);

}  // namespace penstock::ingress
