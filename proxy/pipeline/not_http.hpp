#pragma once

#include <optional>
#include <string_view>

#include "proxy/net/task.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/tls/stream.hpp"

// Clients that arrive where only HTTP can be served, and speak something else.
namespace penstock::pipeline {

/// False only if a connection's first bytes rule it out. A malformed request is still HTTP, and is told so.
bool may_be_http(std::string_view first_bytes);

/// Records why the connection cannot be served. The client is told in its own protocol, or else reset.
net::Task<> refuse_other_protocol(RequestContext& context, net::Stream& stream, const std::optional<Route>& route);

}  // namespace penstock::pipeline
