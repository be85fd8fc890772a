#include "proxy/pipeline/approval_step.hpp"

#include <fmt/core.h>

#include "proxy/approvals/queue.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/shown_request.hpp"

namespace penstock::pipeline {
namespace {

using approvals::State;

net::Task<Status> try_limits(Services& services, const Question& question) {
  Result<Admission> trial =
      co_await reserve_limits(services, question.client, question.tool, question.allowing, &question.request);
  if (!trial) co_return trial.error();
  trial->refund();
  co_return Status();
}

approvals::Request describe(Services& services, const Question& question, const Journal& journal) {
  approvals::Request shown =
      as_shown(question.request, question.destination, question.body.held(), *services.secrets.matcher());
  shown.id = journal.id();
  shown.tool = question.tool.name;
  if (const grants::GrantPtr& grant = journal.grant()) {
    shown.grant = grant->id;
    shown.labels = grant->labels;
  }
  shown.client = question.client.name;
  shown.rule = question.asking.id;
  if (question.allowing.credential) shown.credential = question.allowing.credential->name;
  shown.operation = question.operation;
  return shown;
}

/// Empty while there is no cause. An answer under an old policy might not be what the person would give under the new.
std::string_view cause_to_withdraw(const Services& services, const Journal& journal) {
  if (http::is_draining()) return "the proxy is shutting down";
  return services.snapshot.get() != &journal.snapshot() ? "the policy was reloaded" : "";
}

net::Task<> decision_on(approvals::Queue::Seat& seat, approvals::Request shown, Duration timeout) {
  const auto decided = std::make_shared<net::Signal>();
  seat.ask(std::move(shown), timeout, [&loop = net::Loop::current(), weak = std::weak_ptr(decided)] {
    loop.post([weak] {
      if (const auto signal = weak.lock()) signal->notify();
    });
  });
  co_await decided->wait();
}

net::Task<approvals::Outcome> ask(Services& services, const Question& question, approvals::Queue::Seat& seat,
                                  const Journal& journal) {
  const Duration timeout = journal.snapshot().policy.server.approval_timeout;
  net::Task<> decision = decision_on(seat, describe(services, question, journal), timeout);
  net::Task<> expiry = net::sleep_for(timeout);
  net::Task<> drain = http::draining();
  while (!decision.done() && !expiry.done() && cause_to_withdraw(services, journal).empty()) {
    co_await net::until(services.reloaded, decision, expiry, drain);
  }
  co_return seat.finish(cause_to_withdraw(services, journal));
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

net::Task<Status> obtain_approval(Services& services, const Question& question, Journal& journal) {
  if (services.approvals == nullptr) {
    co_return refusal_for({.state = State::denied, .message = "nobody can be asked, as there is no server.admin"},
                          question.asking);
  }
  const auto seat = services.approvals->take_seat({.tool = question.tool.name,
                                                   .grant = journal.grant() ? journal.grant()->id : "",
                                                   .address = question.client.endpoint.address.to_string()});
  if (!seat) co_return seat.error();
  Status ready = co_await try_limits(services, question);
  if (ready && !question.body.is_settled()) ready = co_await question.body.settle();
  if (ready) ready = co_await question.body.held().hold_all();
  Allowance for_the_copy;
  if (ready) ready = for_the_copy.cover(question.tool.name, question.body.held().content().size());
  if (!ready) co_return ready;

  approvals::Outcome outcome{.state = State::withdrawn, .message = std::string(cause_to_withdraw(services, journal))};
  if (outcome.message.empty()) outcome = co_await ask(services, question, **seat, journal);
  if (!outcome.decided_by.empty()) journal.note_member("decided_by", outcome.decided_by);
  if (outcome.state != State::approved) co_return refusal_for(outcome, question.asking);
  if (services.log.available()) co_return Status();
  co_return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
}

}  // namespace penstock::pipeline
