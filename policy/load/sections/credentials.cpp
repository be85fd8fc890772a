#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/sections/source.hpp"
#include "policy/load/values.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "policy/rules/credentials/injection_format.hpp"

namespace penstock::policy::loader {
namespace {

std::string read_header_name(const Node& node) {
  // These route or frame the request, or end at the next hop.
  constexpr std::array<std::string_view, 14> reserved{"host",
                                                      "content-length",
                                                      "content-encoding",
                                                      "transfer-encoding",
                                                      "connection",
                                                      "keep-alive",
                                                      "upgrade",
                                                      "te",
                                                      "trailer",
                                                      "expect",
                                                      "proxy-authorization",
                                                      "proxy-connection",
                                                      "http2-settings",
                                                      "proxy-authenticate"};
  const std::string_view name = read_text(node, "a header's name");
  if (!is_token(name)) {
    fail(node.position, "this is not a header's name",
         "write the name alone, as in x-api-key, and the rest in 'format'");
  }
  if (const std::string lower = lower_case(name); std::ranges::count(reserved, lower) != 0) {
    fail(node.position, fmt::format("a credential cannot go in '{}', which controls how the request travels", lower),
         "name the header that the API reads, such as authorization or x-api-key");
  }
  return std::string(name);
}

std::string read_format(const Node& node) {
  const std::string_view format = read_text(node, "a format such as \"token {secret}\"");
  if (format.find(secret_marker) == std::string_view::npos ||
      format.find(secret_marker) != format.rfind(secret_marker)) {
    fail(node.position, "the format must hold {secret} once", "write it as in \"token {secret}\"");
  }
  return std::string(format);
}

// Some services want the token as the password of a user with no name.
std::string read_basic_user(const Node& node) {
  if (node.is_scalar() && node.text.empty()) return {};
  const std::string_view user = read_text(node, "a user's name");
  if (user.find(':') == std::string_view::npos) return std::string(user);
  fail(node.position, "a Basic user cannot hold a colon", "give the user alone: the password comes from 'source'");
}

std::string read_parameter_name(const Node& node) {
  const std::string_view name = read_text(node, "a query parameter's name");
  if (is_made_of(name, "_-.~")) return std::string(name);
  fail(node.position, "this is not a query parameter's name", "write the name alone, as in api_key");
}

std::string read_path_format(const Node& node) {
  std::string format = read_format(node);
  if (format.starts_with('/') && is_made_of(format, "/{}_-.~:@")) return format;
  fail(node.position, "this is not the start of a path", "write it as in \"/bot{secret}/\", with no query");
}

Injection read_sigv4(const Node& node) {
  const Fields fields(node, "sigv4", {"region", "service"});
  Injection injection{Injection::Kind::sigv4};
  if (const Node* region = fields.find("region")) injection.region = read_name(*region);
  if (const Node* service = fields.find("service")) injection.service = read_name(*service);
  return injection;
}

Injection read_injection(const Node& node) {
  constexpr std::string_view forms =
      "write bearer, {header: NAME}, {basic: USER}, {query: NAME}, {path: START}, sigv4 or client_certificate";
  if (!node.is_map()) {
    if (equals_ignoring_case(trim(node.text), "bearer")) return {};
    if (equals_ignoring_case(trim(node.text), "sigv4")) return {Injection::Kind::sigv4};
    if (trim(node.text) == "client_certificate") return {Injection::Kind::client_certificate};
    fail(node.position, "this is not a way to inject a credential", forms);
  }
  const Fields fields(node, "inject", {"header", "format", "basic", "query", "path", "sigv4"});
  const Node* format = fields.find("format");
  if (node.entries.size() != (format == nullptr ? 1 : 2)) fail(node.position, "a credential goes in one place", forms);
  if (const Node* header = fields.find("header")) {
    Injection injection{Injection::Kind::header, read_header_name(*header)};
    if (format != nullptr) injection.format = read_format(*format);
    return injection;
  }
  fields.forbid({"format"}, "applies only to a header", "remove it, or use 'header'");
  if (const Node* sigv4 = fields.find("sigv4")) return read_sigv4(*sigv4);
  if (const Node* path = fields.find("path")) return {Injection::Kind::path, "", read_path_format(*path)};
  if (const Node* user = fields.find("basic")) return {Injection::Kind::basic, read_basic_user(*user)};
  return {Injection::Kind::query, read_parameter_name(*fields.find("query"))};
}

Credential read_credential(const Node& name, const Node& node, const Context& context) {
  if (node.is_scalar()) {
    fail(node.position, "a secret is never written in a policy, only referred to", "write {source: {env: NAME}}");
  }
  const Fields fields(node, "credential", {"source", "inject", "plaintext", "hosts", "tools"});
  Credential credential{.name = std::string(read_name(name)), .location = context.locate(name)};
  read_source(fields.need("source", "{env: NAME}"), context, credential);
  const bool has_aws_keys = credential.minted && std::holds_alternative<AwsSource>(credential.minted->kind);
  if (has_aws_keys) credential.inject.kind = Injection::Kind::sigv4;
  const bool has_certificate = credential.minted && std::holds_alternative<CertificateSource>(credential.minted->kind);
  if (has_certificate) {
    credential.inject.kind = Injection::Kind::client_certificate;
    fields.forbid({"plaintext"}, "has no meaning for a certificate, which is part of TLS", "remove it");
  }
  if (const Node* inject = fields.find("inject")) {
    credential.inject = read_injection(*inject);
    if (has_aws_keys != (credential.inject.kind == Injection::Kind::sigv4)) {
      fail(inject->position, "sigv4 and the aws source work only with each other", "use both or neither");
    }
    if (has_certificate != (credential.inject.kind == Injection::Kind::client_certificate)) {
      fail(inject->position, "client_certificate and the certificate source work only with each other",
           "use both or neither");
    }
  }
  if (const Node* plaintext = fields.find("plaintext")) credential.plaintext = read_bool(*plaintext);
  if (const Node* hosts = fields.find("hosts")) {
    for (const Node* host : read_filled_list(*hosts, "hosts")) {
      credential.hosts.push_back(read_host_pattern(*host, read_text(*host, "a host")));
    }
  }
  if (const Node* tools = fields.find("tools")) credential.tools = read_tool_globs(*tools);
  return credential;
}

}  // namespace

std::vector<std::shared_ptr<const Credential>> read_credentials(const Node& node, Context& context) {
  std::vector<std::shared_ptr<const Credential>> credentials;
  for (const auto& [name, value] : read_named(node, "credentials")) {
    credentials.push_back(std::make_shared<const Credential>(read_credential(*name, *value, context)));
    context.credentials.emplace(name->text, credentials.back());
  }
  return credentials;
}

}  // namespace penstock::policy::loader
