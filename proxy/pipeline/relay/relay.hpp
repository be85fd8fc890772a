#pragma once

#include "proxy/http/sides.hpp"
#include "proxy/pipeline/admit/credential_step.hpp"
#include "proxy/pipeline/admit/protocol_step.hpp"
#include "proxy/pipeline/relay/meter.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"
#include "proxy/pipeline/scan/wider_range.hpp"

namespace penstock::pipeline {

/// An exchange that has passed every check. Borrows everything.
struct RelayParts {
  const http::RequestHead& request;
  http::Source& body;  // The request's, behind `outbound`.
  http::ClientSide& client;
  http::UpstreamSide& upstream;
  SecretFilter& outbound;
  SecretFilter& inbound;
  const policy::Timeouts& timeouts;
  RequestContext& context;
  CredentialStep& credential;
  const Meters& meters;
  ProtocolStep& protocols;
  WiderRange& range;
};

/// Sends the request and returns the response, both at once, each through its filter. After a 101 it goes on to
/// carry the WebSocket.
net::Task<Status> relay(const RelayParts& parts);

}  // namespace penstock::pipeline
