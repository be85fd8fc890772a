#include "proxy/pipeline/operation_step.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/pipeline/git_check.hpp"
#include "proxy/pipeline/graphql_check.hpp"
#include "proxy/pipeline/mcp_check.hpp"

namespace penstock::pipeline {
namespace {

struct Kind {
  std::string_view key;
  OperationStep::RuleList list;
  /// The request is as the client sent it. All arguments but the span outlive the check; so do the span's rules.
  std::unique_ptr<OperationCheck> (*make)(BindingRules rules, const http::RequestHead& request, Duration idle_timeout);
};

constexpr Kind kinds[] = {
    {"git", &policy::Bindings::git, make_git_check},
    {"mcp", &policy::Bindings::mcp, make_mcp_check},
    {"graphql", &policy::Bindings::graphql, make_graphql_check},
};

}  // namespace

Status OperationStep::open(const policy::Bindings& bindings, const http::RequestHead& request, Duration idle_timeout) {
  for (const Kind& kind : kinds) {
    const std::vector<const policy::Rule*>& rules = bindings.*kind.list;
    if (rules.empty()) continue;
    if (request.websocket) {
      return Error{Reason::operation_not_allowed,
                   fmt::format("rule {} checks the {} operations here, which it cannot do inside a WebSocket; send "
                               "them as HTTP requests",
                               rules.front()->id, kind.key)};
    }
    checks_.push_back({kind.list, rules, kind.make(rules, request, idle_timeout)});
  }
  return {};
}

net::Task<Status> OperationStep::check(http::RequestHead& request, HeldBody& body,
                                       redaction::KnownSecrets::View& secrets, Journal& journal) {
  Status verdict;
  const OperationCheck* last = nullptr;
  for (Entry& entry : checks_) {
    last = entry.check.get();
    verdict = co_await entry.check->read(request, body);
    entry.has_read = verdict.has_value();
    if (verdict) verdict = entry.check->judge(entry.rules);
    if (!verdict) break;
  }
  operations::Summary summary(*secrets.matcher());
  if (last != nullptr) last->summarise(summary);
  if (!summary.empty()) summary_ = summary.json();
  if (!summary.empty()) journal.note_member("operation", summary_);
  co_return verdict;
}

bool OperationStep::is_preliminary(BindingRules asking) const {
  return !checks_.empty() &&
         std::ranges::all_of(checks_, [&](const Entry& entry) { return entry.check->is_preliminary(asking); });
}

Status OperationStep::review(const policy::Bindings& now) const {
  for (const Kind& kind : kinds) {
    const std::vector<const policy::Rule*>& rules = now.*kind.list;
    if (rules.empty()) continue;
    const auto entry = std::ranges::find(checks_, kind.list, &Entry::list);
    if (entry == checks_.end()) {
      return Error{Reason::operation_not_allowed,
                   fmt::format("rule {} now checks the {} operations here; try again", rules.front()->id, kind.key)};
    }
    // One that is still being read is reviewed again before it is sent.
    if (!entry->has_read) continue;
    if (Status permitted = entry->check->judge(rules); !permitted) return permitted;
  }
  return {};
}

net::Task<Result<http::Source*>> OperationStep::filter_response(http::ResponseHead& head, http::Source& body) {
  http::Source* source = &body;
  for (Entry& entry : checks_) {
    const Result<http::Source*> filtered = co_await entry.check->filter_response(head, *source);
    if (!filtered) co_return filtered;
    source = *filtered;
  }
  co_return source;
}

void OperationStep::recast(const Error& error, Refusal& refusal) const {
  if (checks_.empty()) return;
  checks_.front().check->recast(error, refusal);
  if (refusal.head.content_length) refusal.head.content_length = refusal.body.size();
}

bool OperationStep::listens_only_after_sending() const {
  return !checks_.empty() && checks_.front().check->listens_only_after_sending();
}

}  // namespace penstock::pipeline
