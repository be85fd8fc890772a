#include "proxy/pipeline/ask/approval_step.hpp"

#include <fmt/format.h>

#include "proxy/http/codings/coding.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/pipeline/ask/shown_request.hpp"
#include "proxy/pipeline/ask/wait.hpp"
#include "proxy/pipeline/body/held_body.hpp"

namespace penstock::pipeline {
namespace {

using approvals::State;

net::Task<std::string> masked_body(const std::shared_ptr<const std::string>& body,
                                   const std::shared_ptr<const redaction::Matcher>& secrets) {
  return net::offload(body->size(), [body, secrets] { return secrets->masked_for_log(*body); });
}

/// The body must be buffered.
approvals::Request describe(const Proposal& proposal, std::string masked_body, const RequestContext& context) {
  const http::RequestHead& request = proposal.request;
  HeldBody& body = proposal.body.held();
  Masker mask(*context.services.secrets.matcher());
  approvals::Request shown =
      show_request(context, proposal.destination, request.method, request.target, proposal.justification, mask);
  shown.rule = proposal.asking.id;
  if (const auto& credential = proposal.admission.target().rule.credential) shown.credential = credential->name;
  shown.operation = proposal.operation;
  shown.headers = mask.fields(request.fields);
  shown.trailers = mask.fields(body.trailers());
  if (request.has_body) shown.body = mask.noted(std::move(masked_body), body.content());
  if (request.has_body &&
      http::codings::coding_in(request.fields, "Content-Encoding") != http::codings::Coding::identity) {
    shown.decoded_from = mask.text(request.fields.find("Content-Encoding").value_or(""));
  }
  shown.hides_secrets = mask.has_hidden();
  return shown;
}

}  // namespace

net::Task<Status> obtain_approval(const Proposal& proposal, RequestContext& context) {
  const std::string need = fmt::format("rule {} needs a person's approval for this request", proposal.asking.id);
  if (context.services.approvals == nullptr) {
    co_return refusal_for({.state = State::denied, .message = "nobody can be asked, as there is no server.admin"},
                          need);
  }
  const auto seat = context.services.approvals->take_seat(asker_of(context));
  if (!seat) co_return seat.error();
  Status ready = co_await proposal.admission.try_limits();
  if (ready && !proposal.body.is_settled()) ready = co_await proposal.body.settle();
  if (ready) ready = co_await proposal.body.held().hold_all();
  net::MemoryCharge for_the_copy(context.account());
  if (ready) ready = co_await for_the_copy.reserve(proposal.body.held().content().size());
  if (!ready) co_return ready;
  net::Task<std::string> masking = masked_body(proposal.body.held().share(), context.services.secrets.matcher());
  std::string body = co_await masking;

  const std::function<bool()> is_changed = [&] { return proposal.admission.reload_check().changes_the_terms(); };
  net::Task<approvals::Outcome> waiting =
      await_person(**seat, describe(proposal, std::move(body), context), context, is_changed);
  const approvals::Outcome outcome = co_await waiting;
  if (!outcome.decided_by.empty()) context.record.note_decider(outcome.decided_by);
  if (outcome.state != State::approved) co_return refusal_for(outcome, need);
  if (context.services.log.available()) co_return Status();
  co_return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
}

}  // namespace penstock::pipeline
