#include "proxy/admin/steering/rule_routes.hpp"

#include "policy/decide/decision.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::server {
namespace {

using Kind = boost::json::kind;

boost::json::object rule_json(const LiveRule& rule) {
  boost::json::object json{{"id", rule.id}, {"rule", rule.text}, {"tool", rule.tool}};
  if (rule.grant) json["grant"] = rule.grant->id;
  if (rule.expires_at) json["expires_at"] = audit::format_time(*rule.expires_at);
  if (!rule.saved_to.empty()) json["saved_to"] = as_json_text(rule.saved_to);
  if (!rule.warning.empty()) json["warning"] = rule.warning;
  return json;
}

Reply list(const Steering& steering, const Call& /*call*/) {
  boost::json::array rules;
  for (const LiveRule& rule : steering.rules.list()) rules.push_back(rule_json(rule));
  return json_reply(200, {{"rules", std::move(rules)}});
}

Result<RuleTerms> parse_rule_terms(const Call& call) {
  const Result<Terms> given = Terms::parse(call.body, {{"rule"}, {"tool"}, {"grant"}, {"ttl"}, {"save", Kind::bool_}},
                                           R"({"rule": "GET example.com"})");
  if (!given) return given.error();
  RuleTerms terms{.rule = given->text("rule"),
                  .tool = given->text("tool"),
                  .grant = given->text("grant"),
                  .ttl = policy::loader::parse_duration(given->text("ttl")),
                  .save = given->flag("save"),
                  .decided_by = decider_json(call, "")};
  if (trim(terms.rule).empty()) return bad_terms("the rule is missing; write one such as 'GET example.com'");
  // An empty one, as from a variable that is not set, must not widen the rule to the whole tool.
  if (given->has("grant") && terms.grant.empty()) return bad_terms("the grant's id is empty");
  if (given->has("ttl") && !terms.ttl) return bad_terms("that is not a duration of a year at most, such as 90s or 10m");
  return terms;
}

Reply add(const Steering& steering, const Call& call) {
  const Result<RuleTerms> terms = parse_rule_terms(call);
  const Result<LiveRule> added = terms ? steering.rules.add(*terms) : terms.error();
  return added ? json_reply(201, rule_json(*added)) : error_reply(added.error(), steering.secrets);
}

Reply remove(const Steering& steering, const Call& call) {
  const Status removed = steering.rules.remove(call.id, decider_json(call, ""));
  return removed ? Reply{204} : error_reply(removed.error(), steering.secrets);
}

Result<boost::json::object> find_choices(const Steering& steering, std::string_view body) {
  const Result<Terms> given = Terms::parse(body, {{"tool"}, {"grant"}, {"method"}, {"url"}},
                                           R"({"tool": "coder", "method": "GET", "url": "https://example.com/"})");
  if (!given) return given.error();
  const pipeline::SnapshotPtr snapshot = steering.rules.in_force();
  const auto named =
      snapshot->policy.choose_tool(given->has("tool") ? std::optional(given->text("tool")) : std::nullopt);
  if (!named) return Error{Reason::unknown_tool, named.error().message, 400};
  const Result<policy::Url> url = policy::Url::parse(given->text("url"));
  if (!url) return bad_terms("`url`: " + url.error().message);

  const grants::GrantPtr grant = steering.rules.grants().by_id(given->text("grant"));
  const policy::Requester who(snapshot->amended(**named, given->text("grant")), grant ? grant->scope.get() : nullptr,
                              system_clock().wall_time());
  const std::string method = given->text("method");
  const auto& [host, port] = url->authority;
  const policy::Query query{host, port, url->tls, method, method.empty() ? "" : std::string_view(url->path)};
  boost::json::array choices;
  for (const auto& [width, rule] : steering.chooser.choices_for(who, query)) {
    choices.push_back({{"width", width}, {"rule", rule}});
  }
  const bool allowed = policy::decide_either(who, query).allowed();
  return boost::json::object{{"allowed", allowed}, {"choices", std::move(choices)}};
}

Reply choose(const Steering& steering, const Call& call) {
  const Result<boost::json::object> found = find_choices(steering, call.body);
  return found ? json_reply(200, *found) : error_reply(found.error(), steering.secrets);
}

Reply reload(const Steering& steering, const Call& /*call*/) {
  const Status outcome = steering.supervisor.reload();
  if (outcome) return json_reply(200, {{"reloaded", true}});
  return error_reply(400, "bad_configuration", outcome.error().message, steering.secrets);
}

}  // namespace

std::vector<Route> rule_routes(const Steering& steering) {
  const auto supervised = [steering](Reply (*answer)(const Steering&, const Call&)) {
    return [steering, answer](const Call& call) {
      return steering.supervisor.answer([steering, answer, id = std::string(call.id), body = std::string(call.body),
                                         uid = call.uid,
                                         origin = call.origin] { return answer(steering, {id, body, uid, origin}); });
    };
  };
  return {{"GET", "/v1/rules", {}, supervised(list)},
          {"POST", "/v1/rules", {}, supervised(add)},
          {"DELETE", "/v1/rules/{id}", {}, supervised(remove)},
          {"POST", "/v1/choices", {}, supervised(choose)},
          {"POST", "/v1/reload", {}, supervised(reload)}};
}

}  // namespace penstock::server
