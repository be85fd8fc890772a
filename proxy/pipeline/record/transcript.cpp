#include "proxy/pipeline/record/transcript.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {
namespace {

constexpr std::string_view omitted = "[omitted]";

/// A presigned URL is a credential, of no shape that a detector knows.
std::string without_signature(std::string_view query) {
  if (!is_presigned(query)) return std::string(query);
  std::string shown;
  while (!query.empty()) {
    std::string_view parameter = take_until(query, '&');
    if (is_signature_parameter(parameter)) {
      shown.append(take_until(parameter, '=')).append("=").append(omitted);
    } else {
      shown += parameter;
    }
    if (!query.empty()) shown += '&';
  }
  return shown;
}

/// For a value that may be a URL, as that of Location or Referer is.
std::string without_url_signature(std::string_view value) {
  const std::size_t query = value.find('?') + 1;
  return query == 0 ? std::string(value) : std::string(value.substr(0, query)) + without_signature(value.substr(query));
}

}  // namespace

std::unique_ptr<Transcript> Transcript::start(const policy::Audit& audit, const policy::Rule* rule,
                                              const http::RequestHead& request) {
  const policy::AuditDetail detail = rule != nullptr ? rule->audit_detail.value_or(audit.detail) : audit.detail;
  if (detail == policy::AuditDetail::metadata) return nullptr;
  auto transcript = std::make_unique<Transcript>();
  if (detail == policy::AuditDetail::bodies) transcript->max_body_ = audit.max_body;
  if (rule != nullptr) transcript->credential_ = rule->credential.get();
  transcript->target_ = request.target;
  transcript->request_fields_ = request.fields;
  return transcript;
}

http::Source& Transcript::follow_request(const http::Head& head, http::Source& body,
                                         const redaction::Matcher& secrets) {
  return sample(request_body_, head, body, secrets);
}

http::Source& Transcript::follow_response(const http::Head& head, http::Source& body,
                                          const redaction::Matcher& secrets) {
  response_fields_ = head.fields;
  return sample(response_body_, head, body, secrets);
}

http::Source& Transcript::sample(std::optional<BodySample>& into, const http::Head& head, http::Source& body,
                                 const redaction::Matcher& secrets) const {
  if (max_body_ == 0 || !head.has_body) return body;
  return into.emplace(body, head, max_body_, secrets);
}

std::string Transcript::members(const redaction::Matcher& secrets) const {
  std::string out;
  if (const std::size_t mark = target_.find('?'); mark != std::string::npos) {
    // Masked with the path, for a secret with a question mark in it.
    append_json_string(out.append(R"(,"query":)"), without_signature(secrets.masked_for_log(target_).substr(mark + 1)));
  }
  append_fields(out, R"(,"request_headers":)", request_fields_, secrets);
  if (request_body_) request_body_->append_to(out, R"(,"request_body":)", secrets);
  if (response_fields_) append_fields(out, R"(,"response_headers":)", *response_fields_, secrets);
  if (response_body_) response_body_->append_to(out, R"(,"response_body":)", secrets);
  return out;
}

void Transcript::append_fields(std::string& out, std::string_view opening, const http::Fields& fields,
                               const redaction::Matcher& secrets) const {
  out.append(opening).append("[");
  for (const http::Field field : fields) {
    // Together, since some detectors go by the name that comes before a value.
    const std::string masked = secrets.masked_for_log(std::string(field.name).append(":").append(field.value));
    const std::string_view value = std::string_view(masked).substr(field.name.size() + 1);
    out += out.back() == '[' ? "[" : ",[";
    append_json_string(out, lower_case(masked.substr(0, field.name.size())));
    out += ',';
    append_json_string(out, is_omitted(lower_case(field.name)) ? std::string(omitted) : without_url_signature(value));
    out += ']';
  }
  out += ']';
}

bool Transcript::is_omitted(std::string name) const {
  const auto sets_it = [&](const policy::Credential* each) { return equals_ignoring_case(name, each->inject.name); };
  if (credential_ != nullptr && std::ranges::any_of(credential_->each(), sets_it)) return true;
  std::ranges::replace(name, '_', '-');
  return is_authentication_field(name) || name.ends_with("cookie") || name.ends_with("cookie2") ||
         name.ends_with("authentication-info");
}

}  // namespace penstock::pipeline
