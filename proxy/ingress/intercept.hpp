#pragma once

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::ingress {

/// Completes TLS with a leaf for that host, which must outlive the task.
net::Task<Status> accept_tls_as(Context& context, net::Stream& stream, const Host& host, net::Prefer prefer);

/// Plays the server for a connection that has a route: completes TLS if the route says so, with no upstream
/// contact, and hands the requests inside to the pipeline. `opening` is written only if something went wrong and no
/// request's record says so.
net::Task<> intercept(Context& context, net::Stream& stream, pipeline::Arrival& arrival,
                      std::unique_ptr<pipeline::RequestContext> opening);

}  // namespace penstock::ingress
