#include "proxy/pipeline/refusal.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "proxy/http/grpc.hpp"

namespace penstock::pipeline {
namespace {

// A message may quote a path of any length, and clients limit the size of a head.
constexpr std::size_t max_notice_size = 1024;

/// The error types of RFC 9209 2.3.
std::string_view proxy_error_type(Reason reason) {
  switch (reason) {
    case Reason::bad_request:
    case Reason::too_large:
    case Reason::host_mismatch:
      return "http_request_error";
    case Reason::address_not_allowed:
      return "destination_ip_prohibited";
    case Reason::dns_failed:
      return "dns_error";
    case Reason::connect_failed:
      return "destination_unavailable";
    case Reason::upstream_tls_failed:
      return "tls_protocol_error";
    case Reason::upstream_failed:
      return "http_protocol_error";
    case Reason::upstream_timeout:
      return "http_response_timeout";
    case Reason::overloaded:
      return "connection_limit_reached";
    case Reason::credential_unavailable:
    case Reason::audit_unavailable:
      return "proxy_internal_error";
    default:
      return "http_request_denied";
  }
}

bool speaks_json(const http::RequestHead& request) {
  for (const http::Field field : request.fields) {
    const bool names_a_type = field.is("Accept") || field.is("Content-Type");
    if (names_a_type && lower_case(field.value).find("json") != std::string::npos) return true;
  }
  return false;
}

std::string json_body(std::string_view code, std::string_view message) {
  return to_json({{"error", {{"type", code}, {"message", message}}}}) + '\n';
}

int grpc_status_for(int status) {
  constexpr int invalid_argument = 3;
  constexpr int deadline_exceeded = 4;
  constexpr int permission_denied = 7;
  constexpr int resource_exhausted = 8;
  constexpr int unavailable = 14;
  constexpr int unauthenticated = 16;
  if (status == 400) return invalid_argument;
  if (status == 403 || status == 421) return permission_denied;
  if (status == 407) return unauthenticated;
  if (status == 504) return deadline_exceeded;
  return status < 500 ? resource_exhausted : unavailable;
}

/// A gRPC client shows nothing of an HTTP error, so it gets a "trailers-only" response.
void recast_for_grpc(Refusal& refusal, std::string_view message, std::string_view content_type) {
  http::ResponseHead& head = refusal.head;
  head.fields.set("Content-Type", content_type);
  head.fields.add("grpc-status", std::to_string(grpc_status_for(head.status)));
  head.fields.add("grpc-message", percent_encode(message.substr(0, max_notice_size)));
  head.status = 200;
  head.has_body = false;
  head.content_length.reset();
  refusal.body.clear();
}

}  // namespace

Refusal make_refusal(const Error& error, const http::RequestHead& request, std::string_view request_id) {
  const std::string_view code = code_of(error.reason);
  const std::string message = "penstock: " + error.message;
  const bool json = speaks_json(request);
  Refusal refusal;
  refusal.body = json ? json_body(code, message) : fmt::format("{} ({})\n", message, code);

  http::ResponseHead& head = refusal.head;
  head.status = error.status != 0 ? error.status : status_of(error.reason);
  head.phrase = fmt::format("penstock: {}", code);
  std::replace(head.phrase.begin(), head.phrase.end(), '_', ' ');
  head.content_length = refusal.body.size();
  head.has_body = request.method != "HEAD";
  head.fields.add("Content-Type", json ? "application/json" : "text/plain; charset=utf-8");
  head.fields.add("Cache-Control", "no-store");
  head.fields.add("Penstock-Reason", code);
  head.fields.add("Penstock-Request-Id", request_id);
  head.fields.add("Proxy-Status",
                  fmt::format(R"(penstock; error={}; details="{}")", proxy_error_type(error.reason), code));
  if (head.status == 403) head.fields.add("x-should-retry", "false");
  if (head.status == 407) head.fields.add("Proxy-Authenticate", R"(Basic realm="penstock")");
  if (error.retry_after > 0) head.fields.add("Retry-After", std::to_string(error.retry_after));
  // npm shows this field, but not the body.
  if (request.fields.find("User-Agent").value_or("").starts_with("npm/"))
    head.fields.add("npm-notice", printable(std::string_view(message).substr(0, max_notice_size)));
  if (http::is_grpc(request))
    recast_for_grpc(refusal, fmt::format("{} ({})", message, code), *request.fields.find("Content-Type"));
  return refusal;
}

}  // namespace penstock::pipeline
