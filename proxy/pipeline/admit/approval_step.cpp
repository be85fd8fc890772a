#include "proxy/pipeline/admit/approval_step.hpp"

#include <fmt/format.h>

#include "proxy/approvals/queue.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/admit/shown_request.hpp"

namespace penstock::pipeline {
namespace {

using approvals::State;

approvals::Request describe(const Question& question, const RequestContext& context) {
  approvals::Request shown =
      as_shown(question.request, question.destination, question.body.held(), *context.services.secrets.matcher());
  shown.id = context.id.text();
  shown.tool = context.tool->name;
  if (const grants::GrantPtr& grant = context.grant) {
    shown.grant = grant->id;
    shown.labels = grant->labels;
  }
  shown.client = context.client.name;
  shown.rule = question.asking.id;
  if (question.admission.target().rule.credential) shown.credential = question.admission.target().rule.credential->name;
  shown.operation = question.operation;
  return shown;
}

/// Empty while there is no cause. An answer under an old policy might not be what the person would give under the new.
std::string_view cause_to_withdraw(const RequestContext& context) {
  if (http::is_draining()) return "the proxy is shutting down";
  return context.services.snapshot != context.snapshot ? "the policy was reloaded" : "";
}

net::Task<approvals::Outcome> ask(const Question& question, approvals::Queue::Seat& seat,
                                  const RequestContext& context) {
  const Duration timeout = context.policy().server.approval_timeout;
  net::Handover<bool> decided;
  seat.ask(describe(question, context), timeout, [send = decided.sender()] { send(true); });
  net::Task<bool> decision = decided.value();
  net::Task<> expiry = net::sleep_for(timeout);
  net::Task<> drain = http::draining();
  while (!decision.done() && !expiry.done() && cause_to_withdraw(context).empty()) {
    co_await net::until(context.services.reloaded, decision, expiry, drain);
  }
  co_return seat.finish(cause_to_withdraw(context));
}

Error refusal_for(const approvals::Outcome& outcome, const policy::Rule& asking) {
  const std::string opening = fmt::format("rule {} needs a person's approval for this request", asking.id);
  if (outcome.state == State::denied) {
    return {Reason::approval_denied,
            fmt::format("{}, and it was denied{}{}", opening, outcome.message.empty() ? "" : ": ", outcome.message)};
  }
  if (outcome.state == State::expired) {
    return {Reason::approval_timeout, opening + ", and nobody decided within server.approval_timeout"};
  }
  return {Reason::approval_timeout,
          fmt::format("{}, and nobody had decided when {}; send it again", opening, outcome.message)};
}

}  // namespace

net::Task<Status> obtain_approval(const Question& question, RequestContext& context) {
  if (context.services.approvals == nullptr) {
    co_return refusal_for({.state = State::denied, .message = "nobody can be asked, as there is no server.admin"},
                          question.asking);
  }
  const auto seat = context.services.approvals->take_seat({.tool = context.tool->name,
                                                           .grant = context.grant ? context.grant->id : "",
                                                           .address = context.client.endpoint.address.to_string()});
  if (!seat) co_return seat.error();
  Status ready = co_await question.admission.try_limits();
  if (ready && !question.body.is_settled()) ready = co_await question.body.settle();
  if (ready) ready = co_await question.body.held().hold_all();
  MemoryQuota for_the_copy;
  if (ready) ready = for_the_copy.cover(context.tool->name, question.body.held().content().size());
  if (!ready) co_return ready;

  approvals::Outcome outcome{.state = State::withdrawn, .message = std::string(cause_to_withdraw(context))};
  if (outcome.message.empty()) outcome = co_await ask(question, **seat, context);
  if (!outcome.decided_by.empty()) context.record.note_member("decided_by", outcome.decided_by);
  if (outcome.state != State::approved) co_return refusal_for(outcome, question.asking);
  if (context.services.log.available()) co_return Status();
  co_return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
}

}  // namespace penstock::pipeline
