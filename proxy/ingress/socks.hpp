#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

/// Serves a client of the proxy listener that has begun a SOCKS5 greeting, until its connection ends.
net::Task<> serve_socks_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival);

}  // namespace penstock::ingress
