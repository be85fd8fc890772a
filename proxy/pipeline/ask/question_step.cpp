#include "proxy/pipeline/ask/question_step.hpp"

#include "policy/decide/shortfall.hpp"
#include "policy/load/amend/rule_choices.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/ask/shown_request.hpp"
#include "proxy/pipeline/ask/wait.hpp"

namespace penstock::pipeline {
namespace {

using approvals::State;

bool would_ask(const policy::Requester& who, const policy::Query& query) {
  return who.tool.ask && policy::decide_either(who, query).lacks_a_rule();
}

/// The choices come from the masked path, so that no rule holds a secret. There are none if the host holds one.
approvals::Request describe(const Question& question, const RequestContext& context) {
  policy::Query query = question.query;
  Masker mask(*context.services.secrets.matcher());
  const Destination destination{{query.host, query.port}, query.tls};
  approvals::Request shown = show_request(context, destination, query.method.empty() ? "CONNECT" : query.method,
                                          question.target, question.justification, mask);
  const bool is_cut = shown.path.size() != query.path.size();
  query.path = is_cut ? "/*" : std::string_view(shown.path);
  if (shown.host != query.host.text() || (!query.method.empty() && shown.method != query.method)) return shown;
  for (policy::RuleChoice& choice : context.services.chooser->choices_for(context.requester(), query)) {
    shown.choices.push_back({std::string(choice.width), std::move(choice.rule)});
  }
  return shown;
}

}  // namespace

net::Task<Status> ask_if_unmatched(const Question& question, RequestContext& context) {
  Services& services = context.services;
  const policy::Query& query = question.query;
  const std::function<bool()> is_changed = [&] {
    const Result<Identity> identity = identity_of(services, *services.snapshot, context.client);
    if (context.grant && context.grant->is_frozen) return true;
    return !identity || identity->tool->name != context.tool->name || !would_ask(identity->requester(), query);
  };
  // A person may choose a rule that covers only some of the requests that waited. The rest ask again.
  while (services.approvals != nullptr && would_ask(context.requester(), query)) {
    const policy::Decision decision = policy::decide_either(context.requester(), query);
    approvals::Asker asker = asker_of(context);
    asker.host = query.host.text();
    std::optional<approvals::Outcome> outcome = services.approvals->denial_for(asker);
    if (!outcome) {
      approvals::Request shown = describe(question, context);
      const auto seat = services.approvals->take_seat(std::move(asker));
      if (!seat || !shown.is_question()) co_return Status();
      context.record.refuse_if_abandoned(decision);
      const approvals::RequestLine line{shown.method, shown.url};
      outcome = co_await await_person(**seat, std::move(shown), context, is_changed);
      if (!outcome->only_for.first.empty() && outcome->only_for != line) continue;
    }
    if (!outcome->decided_by.empty()) context.record.note_decider(outcome->decided_by);
    const bool is_approved = outcome->state == State::approved;
    if (!is_approved && !(outcome->state == State::withdrawn && is_changed())) {
      co_return refusal_for(*outcome, policy::describe(query) + " matches no rule, so a person was asked");
    }
    context.record.note_decision({});
    context.snapshot = is_approved ? std::static_pointer_cast<const Snapshot>(outcome->policy) : services.snapshot;
    context.is_allowed_once = outcome->is_once;
    context.outrun = is_approved ? services.snapshot : nullptr;
    context.tool = nullptr;  // It was the old snapshot's.
    if (const Result<const policy::Tool*> tool = identify(context); !tool) co_return tool.error();
  }
  co_return Status();
}

}  // namespace penstock::pipeline
