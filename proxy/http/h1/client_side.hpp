#pragma once

#include "policy/base/clock.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h1 {

enum class Ending {
  closed,  // Nothing is left to do but destroy the stream.
  tunnel,  // The handler accepted a CONNECT. The stream's input is the start of the tunnel.
};

/// Serves a client's requests, one at a time and in order, for as long as the connection lasts.
net::Task<Ending> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout);

}  // namespace penstock::http::h1
