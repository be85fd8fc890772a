#pragma once

#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/body/outgoing_body.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// A request that every check has passed, and that a rule wants a person to see. Borrows everything.
struct Proposal {
  Admission& admission;
  const policy::Rule& asking;
  const Destination& destination;
  const http::RequestHead& request;
  OutgoingBody& body;
  std::string_view operation;  // A JSON object, or empty.
  std::string_view justification;
};

/// Buffers the whole body and waits for a person to approve. A waiting request counts against no limit. A request that
/// the limits would refuse is refused without asking. Cancelling the task withdraws it.
net::Task<Status> obtain_approval(const Proposal& proposal, RequestContext& context);

}  // namespace penstock::pipeline
