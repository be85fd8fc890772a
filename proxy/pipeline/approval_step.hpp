#pragma once

#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/journal.hpp"
#include "proxy/pipeline/outgoing_body.hpp"

namespace penstock::pipeline {

/// A request that every check has passed, and that a rule wants a person to see. Borrows everything.
struct Question {
  const Client& client;
  const policy::Tool& tool;
  const policy::Rule& allowing;
  const policy::Rule& asking;
  const Destination& destination;
  const http::RequestHead& request;
  OutgoingBody& body;
  std::string_view operation;  // A JSON object, or empty.
};

/// Holds the body whole and waits for a yes. The request uses none of its limits meanwhile, but nobody is asked about
/// one that they would refuse. Cancelling it withdraws the question.
net::Task<Status> obtain_approval(Services& services, const Question& question, Journal& journal);

}  // namespace penstock::pipeline
