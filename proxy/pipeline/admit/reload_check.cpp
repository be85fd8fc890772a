#include "proxy/pipeline/admit/reload_check.hpp"

#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/admit/protocol_step.hpp"
#include "proxy/pipeline/request_fields.hpp"
#include "proxy/pipeline/tunnel_session.hpp"

namespace penstock::pipeline {

void ReloadCheck::note_allowed(const upstream::Target& target, const http::RequestHead* request) {
  target_.emplace(target);
  request_ = request;
  has_body_ = request != nullptr && request->has_body;
}

Status ReloadCheck::review() const {
  if (!target_) return {};
  if (Status thawed = check_not_frozen(context_.grant); !thawed) return thawed;
  const bool was_reloaded = context_.services.snapshot != context_.snapshot;
  if (!was_reloaded && !target_->requester.depends_on_time()) return {};
  Status kept = judge();
  if (kept || !was_reloaded) return kept;
  Error error = kept.error();
  error.message.insert(0, "the policy was reloaded: ");
  return error;
}

Status ReloadCheck::judge() const {
  const Result<Identity> identity = identity_of(context_.services, *context_.services.snapshot, context_.client);
  if (!identity) return identity.error();
  const policy::Requester who = identity->requester();
  const Result<const policy::Rule*> rule = request_ != nullptr ? rule_for_request(who) : rule_for_tunnel(who);
  if (!rule) return rule.error();
  if (!address_) return {};
  const upstream::Target target{target_->authority, target_->tls, who, **rule};
  const auto checked = context_.services.pool.connector().address_check().check(target, *address_);
  return checked ? Status() : checked.error();
}

bool ReloadCheck::changes_the_terms() const {
  if (context_.services.snapshot == context_.snapshot) return false;
  const Result<Identity> identity = identity_of(context_.services, *context_.services.snapshot, context_.client);
  const Result<const policy::Rule*> rule = identity ? rule_for_request(identity->requester()) : identity.error();
  if (!rule) return true;
  if (*rule == &target_->rule) return false;
  const auto terms = [](const policy::Rule& allowing, const policy::Policy& policy) {
    return std::pair(allowing.credential ? allowing.credential->name : "",
                     allowing.request_redaction.value_or(policy.redaction.requests));
  };
  const std::vector<std::string_view> overrides = method_overrides(request_->fields);
  return terms(**rule, context_.services.snapshot->policy) != terms(target_->rule, context_.policy()) ||
         policy::bindings_for(identity->requester(), query_with(overrides)).approval.empty();
}

policy::Query ReloadCheck::query_with(std::span<const std::string_view> overrides) const {
  return {.host = target_->authority.host,
          .port = target_->authority.port,
          .tls = target_->tls,
          .method = request_->method,
          .path = context_.path,
          .method_overrides = overrides,
          .has_body = has_body_};
}

Result<const policy::Rule*> ReloadCheck::rule_for_request(const policy::Requester& who) const {
  const std::vector<std::string_view> overrides = method_overrides(request_->fields);
  const policy::Query query = query_with(overrides);
  const policy::Decision decision = policy::decide(who, query);
  if (decision.lacks_a_rule() && context_.needs_no_rule()) return &target_->rule;
  if (decision.refusal) return *decision.refusal;
  const auto& used = target_->rule.credential;
  if (used && (!decision.rule->credential || decision.rule->credential->name != used->name)) {
    return Error{Reason::denied_by_rule, "this request no longer gets the credential '" + used->name + "'"};
  }
  if (Status bound = judge_bindings(policy::bindings_for(who, query)); !bound) return bound.error();
  return decision.rule;
}

Status ReloadCheck::judge_bindings(const policy::Bindings& now) const {
  if (!now.approval.empty() && bindings_->approval.empty()) {
    return Error{Reason::denied_by_rule, "rule " + now.approval.front()->id + " now needs approval; try again"};
  }
  return protocols_->review(now);
}

Result<const policy::Rule*> ReloadCheck::rule_for_session(const policy::Requester& who) const {
  Result<const policy::Rule*> rule = session_->rule_in(who.tool);
  if (Status timely = rule ? policy::check_hours(who, **rule) : Status(); !timely) return timely.error();
  const auto login = [](const policy::Rule& each) {
    return std::pair(each.credential ? each.credential->name : "", each.protocol->login());
  };
  if (!rule || login(**rule) == login(target_->rule)) return rule;
  return Error{Reason::denied_by_rule, "its rule now logs in another way; connect again"};
}

Result<const policy::Rule*> ReloadCheck::rule_for_tunnel(const policy::Requester& who) const {
  const auto& [host, port] = target_->authority;
  const policy::Decision decision = policy::decide_destination(who, host, port);
  if (decision.lacks_a_rule() && context_.needs_no_rule()) return &target_->rule;
  if (decision.refusal) return *decision.refusal;
  if (session_ != nullptr) return rule_for_session(who);
  const policy::Rule* opaque = policy::find_opaque_rule(who.tool, host, port);
  const bool stays_opaque = opaque != nullptr ? opaque->mode == policy::Mode::tcp || opaque->mode == target_->rule.mode
                                              : decision.waived && !policy::needs_inspection(who, host, port);
  if (stays_opaque && (opaque == nullptr || !opaque->protocol)) return decision.rule;
  return Error{Reason::denied_by_rule, target_->authority.to_string() + " now has another mode"};
}

}  // namespace penstock::pipeline
