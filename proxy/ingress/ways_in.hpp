#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

// Each serves one connection until it ends.

// Both move from `client`. Taking it by value would keep one more copy of it for every idle connection.

/// A client that knows that it talks to a proxy: whole URLs, CONNECT and SOCKS5.
net::Task<> serve_proxy_client(Context& context, net::Stream& stream, pipeline::Client& client);

/// A client whose connection the firewall sent here.
net::Task<> serve_transparent_client(Context& context, net::Stream& stream, pipeline::Client& client);

}  // namespace penstock::ingress
