#include "proxy/pipeline/admit/protocol_step.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace penstock::pipeline {

Status ProtocolStep::open(const policy::Bindings& bindings, const http::RequestHead& request,
                          const Services& services) {
  for (const auto& [position, rules] : bindings.protocols) {
    std::unique_ptr<ProtocolCheck> check = services.make_check(rules, request);
    if (request.websocket && check->messages() == nullptr) {
      return Error{Reason::operation_not_allowed,
                   fmt::format("rule {} checks the {} operations here, which it cannot do inside a WebSocket; send "
                               "them as HTTP requests",
                               rules.front()->id, rules.front()->protocol->key)};
    }
    checks_.push_back({position, rules, std::move(check)});
  }
  return {};
}

void ProtocolStep::attach(const CheckSetting& setting) {
  for (const Entry& entry : checks_) entry.check->attach(setting);
}

net::Task<Status> ProtocolStep::reserve() {
  for (const Entry& entry : checks_) {
    if (Status reserved = co_await entry.check->reserve(); !reserved) co_return reserved;
  }
  co_return Status();
}

net::Task<Status> ProtocolStep::check(http::RequestHead& request, HeldBody& body, RequestContext& context) {
  Status verdict;
  const ProtocolCheck* last = nullptr;
  for (Entry& entry : checks_) {
    last = entry.check.get();
    verdict = co_await entry.check->read(request, body);
    entry.has_read = verdict.has_value();
    if (verdict) verdict = entry.check->judge(entry.rules);
    if (!verdict) break;
  }
  protocols::Summary summary(*context.services.secrets.matcher());
  if (last != nullptr) last->summarise(summary);
  if (!summary.empty()) summary_ = summary.json();
  if (!summary.empty()) context.record.note_member("operation", summary_);
  co_return verdict;
}

bool ProtocolStep::is_preliminary(BindingRules asking) const {
  return !checks_.empty() &&
         std::ranges::all_of(checks_, [&](const Entry& entry) { return entry.check->is_preliminary(asking); });
}

Status ProtocolStep::review(const policy::Bindings& now) const {
  for (const auto& [position, rules] : now.protocols) {
    const auto entry = std::ranges::find(checks_, position, &Entry::position);
    if (entry == checks_.end()) {
      return Error{Reason::operation_not_allowed, fmt::format("rule {} now checks the {} operations here; try again",
                                                              rules.front()->id, rules.front()->protocol->key)};
    }
    // One that is still being read is reviewed again before it is sent.
    if (!entry->has_read) continue;
    if (Status permitted = entry->check->judge(rules); !permitted) return permitted;
    entry->check->follow(rules);
  }
  return {};
}

net::Task<Result<http::Source*>> ProtocolStep::filter_response(http::ResponseHead& head, http::Source& body) {
  http::Source* source = &body;
  for (Entry& entry : checks_) {
    const Result<http::Source*> filtered = co_await entry.check->filter_response(head, *source);
    if (!filtered) co_return filtered;
    source = *filtered;
  }
  co_return source;
}

void ProtocolStep::recast(const Error& error, Refusal& refusal) const {
  if (checks_.empty()) return;
  checks_.front().check->recast(error, refusal);
  if (refusal.head.content_length) refusal.head.content_length = refusal.body.size();
}

bool ProtocolStep::listens_only_after_sending() const {
  return !checks_.empty() && checks_.front().check->listens_only_after_sending();
}

}  // namespace penstock::pipeline
