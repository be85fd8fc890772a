#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

/// Serves one connection of a proxy or transparent listener, until it ends or its grant does.
net::Task<> serve_client(Context& context, net::Stream& stream, pipeline::Client client);

}  // namespace penstock::ingress
