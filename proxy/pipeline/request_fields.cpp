#include "proxy/pipeline/request_fields.hpp"

#include <algorithm>

#include "proxy/credentials/injection.hpp"

namespace penstock::pipeline {
namespace {

/// CGI and the frameworks that follow it read `_` and `-` in a field's name as the same.
bool reads_as(std::string_view name, std::string_view other) {
  const auto fold = [](char c) { return c == '_' ? '-' : to_lower(c); };
  return name.size() == other.size() &&
         std::equal(name.begin(), name.end(), other.begin(), [&](char a, char b) { return fold(a) == fold(b); });
}

bool overrides_method(http::Field field) {
  return reads_as(field.name, "X-HTTP-Method-Override") || reads_as(field.name, "X-HTTP-Method") ||
         reads_as(field.name, "X-Method-Override");
}

}  // namespace

std::vector<std::string_view> method_overrides(const http::Fields& fields) {
  std::vector<std::string_view> methods;
  for (const http::Field field : fields) {
    if (!overrides_method(field)) continue;
    for (std::string_view rest = field.value; !rest.empty();) methods.push_back(trim(take_until(rest, ',')));
  }
  return methods;
}

void remove_client_auth(http::Fields& fields, const policy::Credential& credential) {
  for (const auto& part : credential.parts) remove_client_auth(fields, *part);
  // A certificate names the machine. The server may still want a user's login or cookie.
  if (!credential.parts.empty() || credential.inject.kind == policy::Injection::Kind::client_certificate) return;
  const bool sets_a_field = credential.inject.kind == policy::Injection::Kind::header;
  fields.remove_if([&](http::Field field) {
    const auto is_field = [&](std::string_view name) { return reads_as(field.name, name); };
    return std::any_of(credentials::client_auth_fields.begin(), credentials::client_auth_fields.end(), is_field) ||
           (sets_a_field && is_field(credential.inject.name));
  });
}

void remove_late_claims(http::Fields& trailers, const policy::Credential* credential) {
  trailers.remove_if([](http::Field field) {
    return overrides_method(field) || field.is("Proxy-Authorization") || field.is(justification_field);
  });
  if (credential != nullptr) remove_client_auth(trailers, *credential);
}

}  // namespace penstock::pipeline
