#include "proxy/pipeline/admit/shown_request.hpp"

#include <fmt/format.h>

#include "proxy/http/codings/coding.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {
namespace {

// For records and the webhook. The URL is never cut.
constexpr std::size_t max_text_size = 2048;

/// Masks keep the length, and the person is told if one hides anything.
class Masker {
 public:
  explicit Masker(const redaction::Matcher& secrets) : secrets_(secrets) {}

  std::string text(std::string_view sent) { return noted(secrets_.masked_for_log(sent), sent); }
  std::string target(std::string_view sent);
  approvals::Request::Fields fields(const http::Fields& sent);
  bool has_hidden() const { return has_hidden_; }

 private:
  std::string noted(std::string shown, std::string_view sent) {
    has_hidden_ = has_hidden_ || shown != sent;
    return shown;
  }

  const redaction::Matcher& secrets_;
  bool has_hidden_ = false;
};

/// A presigned URL is a credential, of no shape that a detector knows.
std::string Masker::target(std::string_view sent) {
  std::string shown = secrets_.masked_for_log(sent);
  std::string_view query = sent;
  take_until(query, '?');
  for (const bool is_signed = is_presigned(query); is_signed && !query.empty();) {
    std::string_view parameter = take_until(query, '&');
    if (!is_signature_parameter(parameter)) continue;
    take_until(parameter, '=');
    if (parameter.empty()) continue;
    shown.replace(static_cast<std::size_t>(parameter.data() - sent.data()), parameter.size(), parameter.size(), '*');
  }
  return noted(std::move(shown), sent);
}

approvals::Request::Fields Masker::fields(const http::Fields& sent) {
  approvals::Request::Fields shown;
  for (const http::Field field : sent) {
    // Together, since some detectors go by the name that comes before a value.
    const std::string line = text(fmt::format("{}:{}", field.name, field.value));
    const bool is_login = is_authentication_field(field.name) || field.is("Cookie");
    shown.emplace_back(
        lower_case(line.substr(0, field.name.size())),
        is_login ? noted(std::string(field.value.size(), '*'), field.value) : line.substr(field.name.size() + 1));
  }
  return shown;
}

std::string origin_of(const Destination& destination) {
  std::string authority = destination.authority.to_string();
  if (destination.authority.port == (destination.tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  return (destination.tls ? "https://" : "http://") + authority;
}

}  // namespace

approvals::Request as_shown(const http::RequestHead& request, const Destination& destination, HeldBody& body,
                            const redaction::Matcher& secrets) {
  Masker mask(secrets);
  const std::string target = mask.target(request.target);
  approvals::Request shown{.method = mask.text(request.method),
                           .host = mask.text(destination.authority.host.text()),
                           .port = destination.authority.port,
                           .path = target.substr(0, std::min(request.path().size(), max_text_size)),
                           .url = mask.text(origin_of(destination)) + target,
                           .headers = mask.fields(request.fields),
                           .trailers = mask.fields(body.trailers())};
  if (request.has_body) shown.body = mask.text(body.content());
  if (request.has_body &&
      http::codings::coding_in(request.fields, "Content-Encoding") != http::codings::Coding::identity) {
    shown.decoded_from = mask.text(request.fields.find("Content-Encoding").value_or(""));
  }
  shown.hides_secrets = mask.has_hidden();
  return shown;
}

}  // namespace penstock::pipeline
