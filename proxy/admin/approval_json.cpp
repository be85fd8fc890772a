#include "proxy/admin/approval_json.hpp"

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/write/record.hpp"

namespace penstock::server {
namespace {

/// JSON has no way to write bytes that are not UTF-8, and none may be lost.
std::string as_text(std::string_view bytes) { return is_utf8(bytes) ? std::string(bytes) : printable(bytes); }

boost::json::array as_pairs(const approvals::Request::Fields& fields) {
  boost::json::array pairs;
  for (const auto& [name, value] : fields) pairs.push_back(boost::json::array{as_text(name), as_text(value)});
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
  if (!request.decoded_from.empty()) body["decoded_from"] = as_text(request.decoded_from);
  is_utf8(shown) ? body["text"] = shown : body["base64"] = base64_encode(shown);
  if (shown.size() < whole.size()) body["truncated"] = true;
  return body;
}

}  // namespace

boost::json::object approval_json(const approvals::Request& request, std::size_t max_body) {
  boost::json::object json{{"id", request.id},
                           {"created_at", audit::format_time(request.created_at)},
                           {"expires_at", audit::format_time(request.expires_at)}};
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) json[name] = as_text(text);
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

}  // namespace penstock::server
