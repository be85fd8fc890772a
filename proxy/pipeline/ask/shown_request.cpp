#include "proxy/pipeline/ask/shown_request.hpp"

#include <fmt/format.h>

#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {
namespace {

// For records and the webhook. The URL is never cut.
constexpr std::size_t max_path_size = 2048;
constexpr std::size_t max_justification_size = 1024;

std::string origin_of(const Destination& destination) {
  std::string authority = destination.authority.to_string();
  if (destination.authority.port == (destination.tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  return (destination.tls ? "https://" : "http://") + authority;
}

}  // namespace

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

approvals::Request show_request(const RequestContext& context, const Destination& destination, std::string_view method,
                                std::string_view target, std::string_view justification, Masker& mask) {
  const std::string masked = mask.target(target);
  const std::string origin = target.empty() ? "tcp://" + destination.authority.to_string() : origin_of(destination);
  return {.id = std::string(context.id.text()),
          .tool = context.tool->name,
          .program = std::string(context.program()),
          .grant = std::string(context.grant_id()),
          .labels = context.grant ? context.grant->labels : "",
          .client = context.client.name,
          .justification =
              context.services.secrets.matcher()->masked_for_log(justification).substr(0, max_justification_size),
          .method = mask.text(method),
          .host = mask.text(destination.authority.host.text()),
          .port = destination.authority.port,
          .path = masked.substr(0, std::min(target.find('?'), max_path_size)),
          .url = mask.text(origin) + masked};
}

approvals::Asker asker_of(const RequestContext& context) {
  return {.tool = context.tool->name,
          .grant = std::string(context.grant_id()),
          .address = context.client.endpoint.address.to_string()};
}

}  // namespace penstock::pipeline
