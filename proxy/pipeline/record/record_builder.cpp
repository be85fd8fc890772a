#include "proxy/pipeline/record/record_builder.hpp"

#include <algorithm>

#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/pipeline/record/transcript.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {
namespace {

constexpr std::size_t max_text_size = 2048;
constexpr Duration time_for_a_stalled_disk = std::chrono::seconds(30);

/// The cut comes last: half of a secret would get past the mask.
void mask_and_cut(std::string& text, const redaction::Matcher& secrets) {
  if (!text.empty()) text = secrets.masked_for_log(text);
  if (text.size() <= max_text_size) return;
  const std::size_t whole = text.size();
  text.resize(max_text_size);
  text += "...[cut from " + std::to_string(whole) + " bytes]";
}

/// The proxy's own no, as opposed to a failure of something that it allowed.
bool is_refusal(Reason reason) {
  if (!can_be_told(reason)) return false;
  return status_of(reason) < 500 || status_of(reason) == 503;
}

}  // namespace

RecordBuilder::RecordBuilder(RequestContext& context, audit::Event event)
    : Entry(net::Loop::current().now()), context_(context) {
  record_.event = event;
}

RecordBuilder::~RecordBuilder() {
  Services& services = context_.services;
  if (dismissed_ || (only_on_failure_ && !record_.reason)) {
    services.log.drop(spooled_);
    return;
  }
  if (const std::optional<Error> evicted = context_.client.grant_binding->why_closed()) {
    const std::optional<audit::Decision> decided = record_.decision;  // Being cut does not make it a refusal.
    fail(*evicted);
    record_.decision = decided;
  }
  if (const std::optional<Error> shed = context_.client.memory_binding->why_closed()) fail(*shed);
  if (if_abandoned_) fail(*if_abandoned_);
  if (!ended_ && services.stopping) fail({Reason::proxy_stopped, "the proxy was stopped"});
  if (!ended_) fail({Reason::client_closed, "the client went away"});

  const redaction::Matcher& secrets = *services.secrets.matcher();
  for (std::string* text : {&method_, &host_, &context_.path, &message_}) mask_and_cut(*text, secrets);
  std::vector<audit::Finding> findings;
  findings.reserve(findings_.size());
  for (const Finding& finding : findings_) findings.push_back({finding.detector, finding.where, finding.action});
  identify(record_);
  record_.status = context_.status;
  record_.bytes_up = context_.bytes_up;
  record_.bytes_down = context_.bytes_down;
  record_.method = method_;
  record_.host = host_;
  record_.path = context_.path;
  record_.address = address_;
  record_.message = message_;
  record_.findings = findings;
  if (usage_) mask_and_cut(usage_->model, secrets);
  if (usage_) record_.usage = &*usage_;
  record_.duration = net::Loop::current().now() - started();
  if (!decided_by_.empty()) note_member("decided_by", decided_by_);
  if (transcript_) members_ += transcript_->members(secrets);
  record_.extra = members_;
  const bool reached_nobody = record_.reason && address_.empty() && !waived_;
  if (!usage_ && (reached_nobody || record_.decision == audit::Decision::deny)) {
    services.log.write_refusal(context_.client.memory_binding->account()->name(), record_, spooled_, begun_);
  } else {
    services.log.write(record_, spooled_);
  }
  if (services.on_record) services.on_record(record_);
  if (services.on_refusal && record_.decision == audit::Decision::deny) {
    const std::string suggestion = secrets.masked_for_log(suggestion_);
    services.on_refusal({method_, host_, record_.port, context_.path, *record_.reason, message_, suggestion,
                         record_.tool, record_.program});
  }
}

void RecordBuilder::note_request(const http::RequestHead& request) {
  record_.protocol = name_of(request.version);
  method_ = request.method;
  context_.path = request.path();
}

void RecordBuilder::note_route(const Route& route) {
  if (const std::optional<Host> host = route.named_host()) host_ = host->text();
  record_.port = route.port.value_or(0);
}

void RecordBuilder::note_destination(const Authority& authority, bool tls) {
  host_ = authority.host.text();
  record_.port = authority.port;
  record_.scheme = tls ? "https" : "http";
}

void RecordBuilder::note_tunnel(const Authority& authority, policy::Mode mode) {
  host_ = authority.host.text();
  record_.port = authority.port;
  record_.scheme = mode == policy::Mode::passthrough ? "tls" : "tcp";
}

void RecordBuilder::note_decision(const policy::Decision& decision) {
  rule_ = decision.rule;
  if (decision.rule != nullptr) record_.rule = decision.rule->id;
  suggestion_ = decision.allowed() ? "" : std::string_view(decision.suggestion);
  if_abandoned_.reset();
  waived_ = decision.waived.has_value();
  if (waived_) {
    record_.reason = decision.waived->reason;
    message_ = decision.waived->message;
  }
}

void RecordBuilder::refuse_if_abandoned(const policy::Decision& decision) {
  note_decision(decision);
  if_abandoned_ = std::make_unique<Error>(*decision.refusal);
}

void RecordBuilder::note_member(std::string_view name, std::string_view json) {
  members_.append(",\"").append(name).append("\":").append(json);
}

void RecordBuilder::note_findings(const redaction::Findings& findings, std::string_view where) {
  for (const redaction::Finding& each : findings) {
    Finding finding{std::string(each.detector), where, name_of(each.action)};
    if (std::find(findings_.begin(), findings_.end(), finding) == findings_.end()) {
      findings_.push_back(std::move(finding));
    }
  }
}

void RecordBuilder::note_content(const http::RequestHead& request) {
  if (transcript_ || record_.event != audit::Event::request) return;
  transcript_ = Transcript::start(context_.policy().audit, rule_, request);
}

http::Source& RecordBuilder::follow_request(const http::Head& head, http::Source& body) {
  return transcript_ ? transcript_->follow_request(head, body, *context_.services.secrets.matcher()) : body;
}

http::Source& RecordBuilder::follow_response(const http::Head& head, http::Source& body) {
  return transcript_ ? transcript_->follow_response(head, body, *context_.services.secrets.matcher()) : body;
}

std::size_t RecordBuilder::footprint() const { return transcript_ ? transcript_->footprint() : 0; }

void RecordBuilder::allow() {
  record_.decision = waived_ ? audit::Decision::would_deny : audit::Decision::allow;
  context_.services.open_exchanges.add(*this);
}

void RecordBuilder::with_begin(const auto& use) const {
  std::string method = method_, host = host_, path = context_.path;
  for (std::string* text : {&method, &host, &path}) mask_and_cut(*text, *context_.services.secrets.matcher());
  audit::Record begin{.event = audit::Event::begin,
                      .protocol = record_.protocol,
                      .method = method,
                      .scheme = record_.scheme,
                      .host = host,
                      .port = record_.port,
                      .path = path,
                      .decision = record_.decision,
                      .rule = record_.rule};
  identify(begin);
  use(begin);
}

void RecordBuilder::has_lasted() {
  if (begun_ || ended_) return;
  with_begin([this](const audit::Record& begin) {
    begun_ = context_.services.log.write(begin, std::exchange(spooled_, audit::Cell::none));
  });
}

void RecordBuilder::identify(audit::Record& record) const {
  record.id = context_.id.text();
  record.client = context_.client.name;
  record.program = context_.program();
  record.policy = context_.policy().digest;
  if (context_.tool != nullptr) record.tool = context_.tool->name;
  if (context_.grant) record.grant = context_.grant->id;
  if (context_.grant) record.labels = context_.grant->labels;
}

net::Task<Status> RecordBuilder::commit_begin() {
  audit::Log& log = context_.services.log;
  if (!log.is_file()) co_return Status();
  if (!context_.policy().audit.sync && spooled_ == audit::Cell::none) {
    with_begin([&](const audit::Record& begin) { spooled_ = log.spool(begin); });
  }
  if (spooled_ != audit::Cell::none) co_return Status();
  // Or a loop on a dial that fails would fill the log with `begin` records.
  owes_begin_ = !context_.policy().audit.sync && address_.empty() && log.is_counting(context_.account()->name());
  if (owes_begin_) co_return Status();
  has_lasted();
  if (begun_) {
    net::Handover<bool> receipt;
    log.commit(receipt.sender());
    const std::optional<bool> on_disk = co_await net::within(time_for_a_stalled_disk, receipt.value());
    if (on_disk == true) co_return Status();
  }
  co_return Error{Reason::audit_unavailable, "the audit log cannot be put on disk, and nothing passes unrecorded"};
}

void RecordBuilder::fail(const Error& error) {
  if (std::exchange(ended_, true)) return;
  record_.reason = error.reason;
  message_ = error.message;
  const bool was_cut_for_memory = error.reason == Reason::overloaded && !address_.empty();
  if (is_refusal(error.reason) && !was_cut_for_memory) record_.decision = audit::Decision::deny;
}

}  // namespace penstock::pipeline
