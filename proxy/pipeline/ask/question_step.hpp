#pragma once

#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// A request that no rule may match, of a tool that has `ask`. Borrows everything.
struct Question {
  const policy::Query& query;  // With no method, for a raw connection.
  std::string_view target;     // With its query.
  std::string_view justification;
};

/// If the tool lacks a rule for it, waits until a person has given one. Success means only that there is no more to
/// ask: the caller then decides by the context's tool, which may have changed. Nothing is looked up meanwhile.
net::Task<Status> ask_if_unmatched(const Question& question, RequestContext& context);

}  // namespace penstock::pipeline
