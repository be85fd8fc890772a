#include "proxy/server/admin/approval_json.hpp"

#include "policy/types/encoding.hpp"
#include "policy/types/text.hpp"
#include "proxy/audit/record.hpp"

namespace penstock::server {
namespace {

/// JSON has no way to write bytes that are not UTF-8, and none may be lost.
void append_text(std::string& out, std::string_view text) {
  append_json_string(out, is_utf8(text) ? std::string(text) : printable(text));
}

void append_member(std::string& out, std::string_view name, std::string_view text) {
  if (!text.empty()) append_text(out.append(",\"").append(name).append("\":"), text);
}

void append_fields(std::string& out, std::string_view opening, const approvals::Request::Fields& fields) {
  out.append(opening).append("[");
  for (const auto& [name, value] : fields) {
    append_text(out.append(out.back() == '[' ? "[" : ",["), name);
    append_text(out.append(","), value);
    out += ']';
  }
  out += ']';
}

void append_body(std::string& out, const approvals::Request& request, std::size_t max_size) {
  const std::string_view whole = *request.body;
  std::string_view shown = whole.substr(0, max_size);
  // So that the cut does not make a text binary.
  for (int steps = 0; steps < 3 && shown.size() < whole.size(); ++steps) {
    if ((static_cast<unsigned char>(whole[shown.size()]) & 0xc0U) == 0x80) shown.remove_suffix(1);
  }
  out.append(R"(,"body":{"size":)").append(std::to_string(whole.size()));
  append_member(out, "decoded_from", request.decoded_from);
  if (is_utf8(shown)) {
    append_json_string(out.append(R"(,"text":)"), shown);
  } else {
    append_member(out, "base64", base64_encode(shown));
  }
  out += shown.size() < whole.size() ? R"(,"truncated":true})" : "}";
}

}  // namespace

std::string approval_json(const approvals::Request& request, std::size_t max_body) {
  std::string out = R"({"id":)";
  append_json_string(out, request.id);
  audit::append_time(out.append(R"(,"created_at":)"), request.created_at);
  audit::append_time(out.append(R"(,"expires_at":)"), request.expires_at);
  append_member(out, "tool", request.tool);
  append_member(out, "grant", request.grant);
  if (!request.labels.empty()) out.append(R"(,"labels":)").append(request.labels);
  append_member(out, "client", request.client);
  append_member(out, "rule", request.rule);
  append_member(out, "credential", request.credential);
  append_member(out, "method", request.method);
  append_member(out, "url", request.url);
  if (!request.operation.empty()) out.append(R"(,"operation":)").append(request.operation);
  append_fields(out, R"(,"headers":)", request.headers);
  if (request.body) append_body(out, request, max_body);
  if (!request.trailers.empty()) append_fields(out, R"(,"trailers":)", request.trailers);
  if (request.hides_secrets) out += R"(,"hides_secrets":true)";
  return out + '}';
}

}  // namespace penstock::server
