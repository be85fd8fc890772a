#pragma once

#include "proxy/http/sides.hpp"
#include "proxy/pipeline/credential_step.hpp"
#include "proxy/pipeline/journal.hpp"
#include "proxy/pipeline/meter.hpp"
#include "proxy/pipeline/operation_step.hpp"
#include "proxy/pipeline/screen.hpp"

namespace penstock::pipeline {

/// An exchange that has passed every check. Borrows everything.
struct Passage {
  const http::RequestHead& request;
  http::Source& body;  // The request's, behind `outbound`.
  http::ClientSide& client;
  http::UpstreamSide& upstream;
  Screen& outbound;
  Screen& inbound;
  const policy::Timeouts& timeouts;
  Journal& journal;
  CredentialStep& credential;
  const Meters& meters;
  OperationStep& operation;
};

/// Sends the request and returns the response, both at once, each through its screen. After a 101 it goes on to
/// carry the WebSocket.
net::Task<Status> relay(const Passage& passage);

}  // namespace penstock::pipeline
