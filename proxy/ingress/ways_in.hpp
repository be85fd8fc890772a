#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

// Each serves one connection until it ends.

/// A client that knows that it talks to a proxy: whole URLs, CONNECT and SOCKS5.
net::Task<> serve_proxy_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival);

/// A client whose connection the firewall sent here.
net::Task<> serve_transparent_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival);

}  // namespace penstock::ingress
