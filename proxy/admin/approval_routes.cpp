#include "proxy/admin/approval_routes.hpp"

#include <algorithm>
#include <cstddef>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/redaction/matcher.hpp"
#include "proxy/admin/service/terms.hpp"
#include "proxy/approvals/request.hpp"
#include "proxy/audit/write/record.hpp"

namespace penstock::server {
namespace {

boost::json::array as_pairs(const approvals::Request::Fields& fields) {
  boost::json::array pairs;
  for (const auto& [name, value] : fields) pairs.push_back(boost::json::array{as_json_text(name), as_json_text(value)});
  return pairs;
}

boost::json::object body_json(const approvals::Request& request, std::size_t max_size) {
  const std::string_view whole = *request.body;
  std::string_view shown = whole.substr(0, max_size);
  // So that the cut does not make a text binary.
  for (int steps = 0; steps < 3 && shown.size() < whole.size(); ++steps) {
    if ((static_cast<unsigned char>(whole[shown.size()]) & 0xc0U) == 0x80) shown.remove_suffix(1);
  }
  boost::json::object body{{"size", whole.size()}};
  if (!request.decoded_from.empty()) body["decoded_from"] = as_json_text(request.decoded_from);
  is_utf8(shown) ? body["text"] = shown : body["base64"] = base64_encode(shown);
  if (shown.size() < whole.size()) body["truncated"] = true;
  return body;
}

/// The admin API's Question, or its Approval with up to `max_body` bytes of its body.
boost::json::object approval_json(const approvals::Queue& queue, const approvals::Request& request,
                                  std::size_t max_body, std::string_view replica) {
  boost::json::object json{{"id", request.id},
                           {"kind", request.is_question() ? "question" : "approval"},
                           {"created_at", audit::format_time(request.created_at)},
                           {"expires_at", audit::format_time(request.expires_at)}};
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) json[name] = as_json_text(text);
  };
  add("replica", replica);
  add("tool", request.tool);
  add("program", request.program);
  add("grant", request.grant);
  if (!request.labels.empty()) json["labels"] = stored_object(request.labels);
  add("client", request.client);
  add("rule", request.rule);
  add("credential", request.credential);
  add("method", request.method);
  add("url", request.url);
  add("justification", request.justification);
  if (request.is_question()) {
    const approvals::Queue::Company company = queue.company_of(request.id);
    boost::json::array choices;
    boost::json::array lines;
    for (const auto& [width, rule] : request.choices) choices.push_back({{"width", width}, {"rule", rule}});
    for (const std::string& line : company.lines) lines.emplace_back(as_json_text(line));
    json.insert({{"host", request.host}, {"choices", choices}, {"count", company.count}, {"others", lines}});
    return json;
  }
  if (!request.operation.empty()) json["operation"] = stored_object(request.operation);
  json["headers"] = as_pairs(request.headers);
  if (request.body) json["body"] = body_json(request, max_body);
  if (!request.trailers.empty()) json["trailers"] = as_pairs(request.trailers);
  if (request.hides_secrets) json["hides_secrets"] = true;
  return json;
}

constexpr std::size_t listed_body_size = 2048;
constexpr std::size_t max_remark_size = 256;
constexpr std::string_view gone = "no request with this id waits; it may have been decided, withdrawn or timed out";

/// A person's decision, and for a question that they approve, its terms.
struct Answer {
  approvals::Outcome outcome;
  std::string scope;
  std::string width;
  std::string rule;

  bool has_terms() const { return !scope.empty() || !width.empty() || !rule.empty(); }
};

Result<Answer> parse_answer(const Call& call, const redaction::Matcher& secrets) {
  const Result<Terms> given = Terms::parse(
      call.body, {{"decision"}, {"name"}, {"message"}, {"scope"}, {"width"}, {"rule"}}, R"({"decision": "approve"})");
  if (!given) return given.error();
  for (const std::string_view key : {"name", "message"}) {
    if (given->text(key).size() <= max_remark_size) continue;
    return bad_terms(fmt::format("`{}` must be a string of {} bytes at most", key, max_remark_size));
  }
  const std::string decision = given->text("decision");
  if (decision != "approve" && decision != "deny") return bad_terms(R"(`decision` must be "approve" or "deny")");
  Answer answer{
      {decision == "approve" ? approvals::State::approved : approvals::State::denied,
       decider_json(call, secrets.masked_for_log(given->text("name"))), secrets.masked_for_log(given->text("message"))},
      given->text("scope"),
      given->text("width"),
      given->text("rule")};
  if (given->has("scope") && answer.scope != "once" && answer.scope != "run" && answer.scope != "always") {
    return bad_terms(R"(`scope` must be "once", "run" or "always")");
  }
  if (given->has("width") && given->has("rule")) return bad_terms("give a width or a rule, and not both");
  return answer;
}

Result<std::string> chosen_rule(const approvals::Request& question, const Answer& answer) {
  if (!answer.rule.empty()) return answer.rule;
  std::vector<std::string_view> widths;
  for (const auto& [width, rule] : question.choices) {
    if (answer.width.empty() || answer.width == width) return rule;
    widths.push_back(width);
  }
  return bad_terms(fmt::format("this question offers only these widths: {}", fmt::join(widths, ", ")));
}

Reply decided(std::string_view id, const approvals::Outcome& outcome, boost::json::object more = {}) {
  more.insert({{"id", id},
               {"decision", approvals::action_of(outcome.state)},
               {"decided_by", stored_object(outcome.decided_by)}});
  return json_reply(200, more);
}

/// On the supervisor's thread.
Result<Reply> allow(approvals::Queue& queue, LiveRules& rules, const approvals::Request& question, Answer answer) {
  const Result<std::string> rule = chosen_rule(question, answer);
  if (!rule) return rule.error();
  const RuleTerms terms{.rule = *rule,
                        .tool = question.tool,
                        .grant = question.grant,
                        .save = answer.scope == "always",
                        .decided_by = answer.outcome.decided_by};
  const auto settle = [&](const pipeline::SnapshotPtr& snapshot) {
    answer.outcome.policy = snapshot;
    answer.outcome.rule = *rule;
    return queue.decide(question.id, answer.outcome);
  };
  if (answer.scope.empty() || answer.scope == "once") {
    answer.outcome.is_once = true;
    // Unless the person has chosen a wider rule, they have agreed to the request that they saw.
    if (*rule == question.choices.front().rule && answer.width != "host" && answer.width != "preset")
      answer.outcome.only_for = {question.method, question.url};
    const Result<pipeline::SnapshotPtr> snapshot = rules.try_out(terms);
    if (!snapshot) return snapshot.error();
    if (!settle(*snapshot)) return not_found(std::string(gone));
    return decided(question.id, answer.outcome, {{"scope", "once"}, {"rule", *rule}});
  }
  // The question is settled first, or its requests would see the rule and withdraw it.
  const Result<LiveRule> added = rules.add(terms, settle);
  if (!added) return added.error();
  boost::json::object more{{"scope", answer.scope}, {"rule", *rule}};
  if (terms.save) more["saved_to"] = as_json_text(added->saved_to);
  return decided(question.id, answer.outcome, more);
}

Reply list(const approvals::Queue& queue, std::string_view replica) {
  boost::json::array waiting;
  for (const approvals::RequestPtr& request : queue.list()) waiting.push_back(listed_json(queue, *request, replica));
  return json_reply(200, {{"approvals", std::move(waiting)}});
}

Reply show(const approvals::Queue& queue, std::string_view id, std::string_view replica,
           const redaction::KnownSecrets& secrets) {
  const approvals::RequestPtr request = queue.find(id);
  if (!request) return error_reply(404, "not_found", gone, secrets);
  return json_reply(200, approval_json(queue, *request, std::string::npos, replica));
}

net::Task<Reply> decide(approvals::Queue& queue, Steering steering, const Call& call) {
  const redaction::KnownSecrets& secrets = steering.secrets;
  const Result<Answer> answer = parse_answer(call, *secrets.matcher());
  if (!answer) co_return error_reply(answer.error(), secrets);
  const approvals::RequestPtr request = queue.find(call.id);
  if (request && request->is_question() && answer->outcome.state == approvals::State::approved) {
    std::function<Reply()> work = [&queue, steering, request, terms = *answer] {
      const Result<Reply> reply = allow(queue, steering.rules, *request, terms);
      return reply ? *reply : error_reply(reply.error(), steering.secrets);
    };
    net::Task<Reply> allowing = steering.supervisor.answer(std::move(work));
    co_return co_await allowing;
  }
  if (request && answer->has_terms()) {
    co_return error_reply(bad_terms("a scope, width or rule is only for approving a question"), secrets);
  }
  if (!queue.decide(call.id, answer->outcome)) co_return error_reply(404, "not_found", gone, secrets);
  co_return decided(call.id, answer->outcome);
}

}  // namespace

boost::json::object listed_json(const approvals::Queue& queue, const approvals::Request& request,
                                std::string_view replica) {
  return approval_json(queue, request, listed_body_size, replica);
}

std::vector<Route> approval_routes(approvals::Queue& queue, const Steering& steering, const std::string& replica) {
  return {
      {"GET", "/v1/approvals", [&queue, replica](const Call& /*call*/) { return list(queue, replica); }},
      {"GET", "/v1/approvals/{id}",
       [&queue, steering, replica](const Call& call) { return show(queue, call.id, replica, steering.secrets); }},
      {"POST",
       "/v1/approvals/{id}",
       {},
       [&queue, steering](const Call& call) { return decide(queue, steering, call); }},
  };
}

}  // namespace penstock::server
