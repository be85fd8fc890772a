#pragma once

#include <functional>

#include "proxy/approvals/queue.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// Puts a request before a person, and waits for the outcome. It is withdrawn by a drain, and by a reload after which
/// `is_changed` holds. Cancelling the task leaves it to the seat to withdraw.
net::Task<approvals::Outcome> await_person(approvals::Queue::Seat& seat, approvals::Request shown,
                                           RequestContext& context, const std::function<bool()>& is_changed);

/// For an outcome other than approval. `need` says why a person was asked.
Error refusal_for(const approvals::Outcome& outcome, std::string_view need);

}  // namespace penstock::pipeline
