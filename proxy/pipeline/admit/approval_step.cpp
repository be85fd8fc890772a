#include "proxy/pipeline/admit/approval_step.hpp"

#include <fmt/format.h>

#include "policy/redaction/matcher.hpp"
#include "proxy/approvals/queue.hpp"
#include "proxy/approvals/request.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {
namespace {

// For records and the webhook. The URL is never cut.
constexpr std::size_t max_text_size = 2048;

/// Masks keep the length, and the person is told if one hides anything.
class Masker {
 public:
  explicit Masker(const redaction::Matcher& secrets) : secrets_(secrets) {}

  std::string text(std::string_view sent) { return noted(secrets_.masked_for_log(sent), sent); }
  std::string target(std::string_view sent);
  approvals::Request::Fields fields(const http::Fields& sent);
  bool has_hidden() const { return has_hidden_; }
  /// For a text that is masked already.
  std::string noted(std::string shown, std::string_view sent) {
    has_hidden_ = has_hidden_ || shown != sent;
    return shown;
  }

 private:
  const redaction::Matcher& secrets_;
  bool has_hidden_ = false;
};

/// A presigned URL is a credential, of no shape that a detector knows.
std::string Masker::target(std::string_view sent) {
  std::string shown = secrets_.masked_for_log(sent);
  std::string_view query = sent;
  take_until(query, '?');
  for (const bool is_signed = is_presigned(query); is_signed && !query.empty();) {
    std::string_view parameter = take_until(query, '&');
    if (!is_signature_parameter(parameter)) continue;
    take_until(parameter, '=');
    if (parameter.empty()) continue;
    shown.replace(static_cast<std::size_t>(parameter.data() - sent.data()), parameter.size(), parameter.size(), '*');
  }
  return noted(std::move(shown), sent);
}

approvals::Request::Fields Masker::fields(const http::Fields& sent) {
  approvals::Request::Fields shown;
  for (const http::Field field : sent) {
    // Together, since some detectors go by the name that comes before a value.
    const std::string line = text(fmt::format("{}:{}", field.name, field.value));
    const bool is_login = is_authentication_field(field.name) || field.is("Cookie");
    shown.emplace_back(
        lower_case(line.substr(0, field.name.size())),
        is_login ? noted(std::string(field.value.size(), '*'), field.value) : line.substr(field.name.size() + 1));
  }
  return shown;
}

std::string origin_of(const Destination& destination) {
  std::string authority = destination.authority.to_string();
  if (destination.authority.port == (destination.tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  return (destination.tls ? "https://" : "http://") + authority;
}

/// The request as an approver sees it. Secrets are masked, even if the rule lets them pass. The body must be buffered.
approvals::Request as_shown(const http::RequestHead& request, const Destination& destination, HeldBody& body,
                            std::string masked_body, const redaction::Matcher& secrets) {
  Masker mask(secrets);
  const std::string target = mask.target(request.target);
  approvals::Request shown{.method = mask.text(request.method),
                           .host = mask.text(destination.authority.host.text()),
                           .port = destination.authority.port,
                           .path = target.substr(0, std::min(request.path().size(), max_text_size)),
                           .url = mask.text(origin_of(destination)) + target,
                           .headers = mask.fields(request.fields),
                           .trailers = mask.fields(body.trailers())};
  if (request.has_body) shown.body = mask.noted(std::move(masked_body), body.content());
  if (request.has_body &&
      http::codings::coding_in(request.fields, "Content-Encoding") != http::codings::Coding::identity) {
    shown.decoded_from = mask.text(request.fields.find("Content-Encoding").value_or(""));
  }
  shown.hides_secrets = mask.has_hidden();
  return shown;
}

using approvals::State;

net::Task<std::string> masked_body(const std::shared_ptr<const std::string>& body,
                                   const std::shared_ptr<const redaction::Matcher>& secrets) {
  return net::offload(body->size(), [body, secrets] { return secrets->masked_for_log(*body); });
}

approvals::Request describe(const Question& question, std::string body, const RequestContext& context) {
  approvals::Request shown = as_shown(question.request, question.destination, question.body.held(), std::move(body),
                                      *context.services.secrets.matcher());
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

net::Task<approvals::Outcome> ask(const Question& question, std::string body, approvals::Queue::Seat& seat,
                                  const RequestContext& context) {
  const Duration timeout = context.policy().server.approval_timeout;
  net::Handover<bool> decided;
  seat.ask(describe(question, std::move(body), context), timeout, [send = decided.sender()] { send(true); });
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
  net::MemoryCharge for_the_copy(context.account());
  if (ready) ready = co_await for_the_copy.reserve(question.body.held().content().size());
  if (!ready) co_return ready;
  net::Task<std::string> masking = masked_body(question.body.held().share(), context.services.secrets.matcher());
  std::string body = co_await masking;

  approvals::Outcome outcome{.state = State::withdrawn, .message = std::string(cause_to_withdraw(context))};
  if (outcome.message.empty()) outcome = co_await ask(question, std::move(body), **seat, context);
  if (!outcome.decided_by.empty()) context.record.note_member("decided_by", outcome.decided_by);
  if (outcome.state != State::approved) co_return refusal_for(outcome, question.asking);
  if (context.services.log.available()) co_return Status();
  co_return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
}

}  // namespace penstock::pipeline
