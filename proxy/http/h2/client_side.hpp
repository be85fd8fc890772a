#pragma once

#include "policy/base/clock.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h2 {

/// Serves a client's streams, all at once, for as long as the connection lasts.
net::Task<> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout);

}  // namespace penstock::http::h2
