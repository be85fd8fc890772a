#pragma once

#include "policy/base/clock.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http {

/// Serves a client's requests in the version that its connection speaks, for as long as that lasts.
net::Task<> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout);

}  // namespace penstock::http
