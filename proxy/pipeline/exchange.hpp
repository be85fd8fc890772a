#pragma once

#include "proxy/http/sides.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::pipeline {

/// The one path from a client to an upstream, for every way in and every HTTP version. It ends in one record.
net::Task<> run_exchange(Services& services, const Arrival& arrival, http::RequestHead& request,
                         http::ClientSide& client);

/// Notes the error, and tells the client if its response has not begun. Otherwise that response stays unfinished,
/// which the client sees as a failure.
net::Task<> refuse(RequestContext& context, Error error, const http::RequestHead& request, http::ClientSide& client);

}  // namespace penstock::pipeline
