#include "proxy/admin/approval_routes.hpp"

#include <algorithm>
#include <cstddef>
#include <string>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/admin/repeated_keys.hpp"
#include "proxy/approvals/request.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/os/file.hpp"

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

/// The admin API's Approval, with up to `max_body` bytes of its body.
boost::json::object approval_json(const approvals::Request& request, std::size_t max_body) {
  boost::json::object json{{"id", request.id},
                           {"created_at", audit::format_time(request.created_at)},
                           {"expires_at", audit::format_time(request.expires_at)}};
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) json[name] = as_json_text(text);
  };
  add("tool", request.tool);
  add("grant", request.grant);
  if (!request.labels.empty()) json["labels"] = stored_object(request.labels);
  add("client", request.client);
  add("rule", request.rule);
  add("credential", request.credential);
  add("method", request.method);
  add("url", request.url);
  if (!request.operation.empty()) json["operation"] = stored_object(request.operation);
  json["headers"] = as_pairs(request.headers);
  if (request.body) json["body"] = body_json(request, max_body);
  if (!request.trailers.empty()) json["trailers"] = as_pairs(request.trailers);
  if (request.hides_secrets) json["hides_secrets"] = true;
  return json;
}

constexpr std::size_t listed_body_size = 2048;
constexpr std::size_t max_remark_size = 256;
constexpr std::size_t max_passwd_size = std::size_t{4} << 20U;
constexpr std::string_view gone = "no request with this id waits; it may have been decided, withdrawn or timed out";

/// Empty if the file has none. Asking the name service could block the thread.
std::string user_name_of(std::uint32_t uid) {
  const Result<std::string> users = read_file("/etc/passwd", max_passwd_size);
  for (std::string_view rest = users ? std::string_view(*users) : ""; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const std::string_view name = take_until(line, ':');
    take_until(line, ':');
    if (parse_unsigned(take_until(line, ':')) == uid) return std::string(name);
  }
  return {};
}

std::string decider_json(const Call& call, std::string_view claimed_name) {
  boost::json::object decider{{"via", call.uid ? "socket" : "token"}};
  if (call.uid) decider["uid"] = *call.uid;
  if (const std::string user = call.uid ? user_name_of(*call.uid) : ""; !user.empty()) decider["user"] = user;
  if (!claimed_name.empty()) decider["name"] = claimed_name;
  return to_json(decider);
}

Result<approvals::Outcome> parse_decision(const Call& call, const redaction::Matcher& secrets) {
  const auto bad = [](std::string message) { return Error{Reason::bad_request, std::move(message)}; };
  const std::optional<boost::json::object> body = parse_json_object(call.body);
  if (!body) return bad(R"(the body must be one JSON object, as in {"decision": "approve"})");
  for (const auto& member : *body) {
    const std::string_view key = member.key();
    if (key == "decision") continue;
    if (key != "name" && key != "message") {
      return bad(fmt::format("unknown key '{}'; a decision takes decision, name and message", key));
    }
    if (!member.value().is_string() || member.value().get_string().size() > max_remark_size) {
      return bad(fmt::format("`{}` must be a string of {} bytes at most", key, max_remark_size));
    }
  }
  const std::optional<std::string_view> decision = string_member(*body, "decision");
  if (decision != "approve" && decision != "deny") return bad(R"(`decision` must be "approve" or "deny")");
  if (members_written(call.body) != body->size()) return bad("a key is repeated; give each once");
  const auto remark = [&](std::string_view key) {
    return secrets.masked_for_log(string_member(*body, key).value_or(""));
  };
  return approvals::Outcome{decision == "approve" ? approvals::State::approved : approvals::State::denied,
                            decider_json(call, remark("name")), remark("message")};
}

Reply list(const approvals::Queue& queue) {
  boost::json::array waiting;
  for (const approvals::RequestPtr& request : queue.list())
    waiting.push_back(approval_json(*request, listed_body_size));
  return json_reply(200, {{"approvals", std::move(waiting)}});
}

Reply show(const approvals::Queue& queue, std::string_view id, const redaction::KnownSecrets& secrets) {
  for (const approvals::RequestPtr& request : queue.list()) {
    if (request->id == id) return json_reply(200, approval_json(*request, std::string::npos));
  }
  return error_reply(404, "not_found", gone, secrets);
}

Reply decide(approvals::Queue& queue, const Call& call, const redaction::KnownSecrets& secrets) {
  const Result<approvals::Outcome> outcome = parse_decision(call, *secrets.matcher());
  if (!outcome) return error_reply(outcome.error(), secrets);
  if (!queue.decide(call.id, *outcome)) return error_reply(404, "not_found", gone, secrets);
  return json_reply(200, {{"id", call.id},
                          {"decision", approvals::action_of(outcome->state)},
                          {"decided_by", stored_object(outcome->decided_by)}});
}

}  // namespace

std::vector<Route> approval_routes(approvals::Queue& queue, const redaction::KnownSecrets& secrets) {
  return {
      {"GET", "/v1/approvals", [&](const Call& /*call*/) { return list(queue); }},
      {"GET", "/v1/approvals/{id}", [&](const Call& call) { return show(queue, call.id, secrets); }},
      {"POST", "/v1/approvals/{id}", [&](const Call& call) { return decide(queue, call, secrets); }},
  };
}

}  // namespace penstock::server
