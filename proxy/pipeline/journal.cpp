#include "proxy/pipeline/journal.hpp"

#include <algorithm>

#include "proxy/net/loop.hpp"
#include "proxy/pipeline/commit.hpp"
#include "proxy/pipeline/transcript.hpp"

namespace penstock::pipeline {
namespace {

constexpr std::size_t max_text_size = 2048;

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

Journal::Journal(Services& services, const Client& client, audit::Event event)
    : Entry(net::Loop::current().now()), services_(services), snapshot_(services.snapshot), tenancy_(*client.tenancy) {
  record_.event = event;
  record_.client = client.name;
  record_.bytes_up = record_.bytes_down = 0;
}

Journal::~Journal() {
  if (!snapshot_ || (only_on_failure_ && !record_.reason)) return;
  if (const std::optional<Error> evicted = tenancy_.why_evicted()) fail(*evicted);
  if (!ended_ && services_.stopping) fail({Reason::proxy_stopped, "the proxy was stopped"});
  if (!ended_) fail({Reason::client_closed, "the client went away"});

  const redaction::Matcher& secrets = *services_.secrets.matcher();
  for (std::string* text : {&method_, &host_, &path_, &message_}) mask_and_cut(*text, secrets);
  std::vector<audit::Finding> findings;
  findings.reserve(findings_.size());
  for (const Finding& finding : findings_) findings.push_back({finding.detector, finding.where, finding.action});
  record_.id = id();
  if (grant_) record_.grant = grant_->id;
  if (grant_) record_.labels = grant_->labels;
  record_.method = method_;
  record_.host = host_;
  record_.path = path_;
  record_.address = address_;
  record_.message = message_;
  record_.findings = findings;
  record_.duration = net::Loop::current().now() - started();
  if (transcript_) members_ += transcript_->members(secrets);
  record_.extra = members_;
  services_.log.write(record_);
  if (services_.on_record) services_.on_record(record_);
  if (services_.on_refusal && record_.decision == audit::Decision::deny) {
    const std::string suggestion = secrets.masked_for_log(suggestion_);
    services_.on_refusal({method_, host_, record_.port, path_, *record_.reason, message_, suggestion});
  }
}

void Journal::note_request(const http::RequestHead& request) {
  record_.protocol = name_of(request.version);
  method_ = request.method;
  path_ = request.path();
}

void Journal::note_route(const Route& route) {
  if (const std::optional<Host> host = route.named_host()) host_ = host->text();
  record_.port = route.port.value_or(0);
}

void Journal::note_destination(const Authority& authority, bool tls) {
  host_ = authority.host.text();
  record_.port = authority.port;
  record_.scheme = tls ? "https" : "http";
}

void Journal::note_tunnel(const Authority& authority, policy::Mode mode) {
  host_ = authority.host.text();
  record_.port = authority.port;
  record_.scheme = mode == policy::Mode::passthrough ? "tls" : "tcp";
}

void Journal::note_decision(const policy::Decision& decision) {
  rule_ = decision.rule;
  if (decision.rule != nullptr) record_.rule = decision.rule->id;
  if (!decision.allowed()) suggestion_ = decision.suggestion;
  waived_ = decision.waived.has_value();
  if (waived_) {
    record_.reason = decision.waived->reason;
    message_ = decision.waived->message;
  }
}

void Journal::note_member(std::string_view name, std::string_view json) {
  members_.append(",\"").append(name).append("\":").append(json);
}

void Journal::note_findings(const redaction::Findings& findings, std::string_view where) {
  for (const redaction::Finding& each : findings) {
    Finding finding{std::string(each.detector), where, name_of(each.action)};
    if (std::find(findings_.begin(), findings_.end(), finding) == findings_.end()) {
      findings_.push_back(std::move(finding));
    }
  }
}

void Journal::note_content(const http::RequestHead& request) {
  if (transcript_ || record_.event != audit::Event::request) return;
  transcript_ = Transcript::start(snapshot_->policy.audit, rule_, request);
}

http::Source& Journal::follow_request(const http::Head& head, http::Source& body) {
  return transcript_ ? transcript_->follow_request(head, body, *services_.secrets.matcher()) : body;
}

http::Source& Journal::follow_response(const http::Head& head, http::Source& body) {
  return transcript_ ? transcript_->follow_response(head, body, *services_.secrets.matcher()) : body;
}

void Journal::allow() {
  record_.decision = waived_ ? audit::Decision::would_deny : audit::Decision::allow;
  services_.open_exchanges.add(*this);
}

void Journal::has_lasted() {
  if (begun_ || ended_) return;
  std::string method = method_, host = host_, path = path_;
  for (std::string* text : {&method, &host, &path}) mask_and_cut(*text, *services_.secrets.matcher());
  begun_ = services_.log.write({.event = audit::Event::begin,
                                .id = id(),
                                .tool = record_.tool,
                                .grant = grant_ ? grant_->id : std::string_view(),
                                .labels = grant_ ? grant_->labels : std::string_view(),
                                .client = record_.client,
                                .protocol = record_.protocol,
                                .method = method,
                                .scheme = record_.scheme,
                                .host = host,
                                .port = record_.port,
                                .path = path,
                                .decision = record_.decision,
                                .rule = record_.rule});
}

net::Task<Status> Journal::commit_begin() {
  has_lasted();
  bool on_disk = false;
  if (begun_) on_disk = co_await commit(services_.log);
  if (on_disk) co_return Status();
  co_return Error{Reason::audit_unavailable, "the audit log cannot be put on disk, and nothing passes unrecorded"};
}

void Journal::fail(const Error& error) {
  if (std::exchange(ended_, true)) return;
  record_.reason = error.reason;
  message_ = error.message;
  if (is_refusal(error.reason)) record_.decision = audit::Decision::deny;
}

}  // namespace penstock::pipeline
