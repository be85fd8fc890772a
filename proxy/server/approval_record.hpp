#pragma once

#include "proxy/approvals/queue.hpp"
#include "proxy/audit/write/record.hpp"

namespace penstock::server {

/// An observer that turns what happens in the queue into `approval` records.
inline approvals::Queue::Observer as_records(std::function<void(const audit::Record&)> write) {
  return [write = std::move(write)](const approvals::Request& request, const approvals::Outcome& outcome) {
    const bool waits = outcome.state == approvals::State::waiting;
    const std::string decider = outcome.decided_by.empty() ? "" : R"(,"decided_by":)" + outcome.decided_by;
    write({.event = audit::Event::approval,
           .id = request.id,
           .action = approvals::action_of(outcome.state),
           .tool = request.tool,
           .program = request.program,
           .grant = request.grant,
           .labels = request.labels,
           .expires_at = waits ? std::optional(request.expires_at) : std::nullopt,
           .client = request.client,
           .method = request.method,
           .host = request.host,
           .port = request.port,
           .path = request.path,
           .message = outcome.message,
           .rule = request.is_question() ? outcome.rule : request.rule,
           .extra = decider});
  };
}

}  // namespace penstock::server
