#include "proxy/cli/sandbox_variables.hpp"

#include <algorithm>

#include "policy/base/text.hpp"
#include "policy/protocols/postgres/rule.hpp"

namespace penstock::cli {
namespace {

/// Whether a client would take this variable as an order to use, or go round, some HTTP or SOCKS proxy.
bool is_proxy_variable(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const std::string_view client : {"", "npm_config_", "yarn_", "pip_", "cargo_", "global_agent_"}) {
    if (!lower.starts_with(client)) continue;
    for (const char* setting : {"proxy", "http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "socks_proxy",
                                "grpc_proxy", "no_proxy", "noproxy"}) {
      if (lower.substr(client.size()) == setting) return true;
    }
  }
  return false;
}

}  // namespace

Variables sandbox_variables(const policy::Tool& tool, const ProxyAccess& proxy, const std::string& bundle_path) {
  Variables variables;
  const auto set = [&](std::string_view name, std::string_view value) {
    std::erase_if(variables, [&](const auto& variable) { return variable.first == name; });
    variables.emplace_back(name, value);
  };

  if (!proxy.url.empty()) {
    for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}) set(name, proxy.url);
    // httpx cannot start if this holds brackets or a CIDR.
    for (const char* name : {"NO_PROXY", "no_proxy"}) set(name, "localhost,127.0.0.1,::1");
    set("NODE_USE_ENV_PROXY", "1");
  }
  // Otherwise git waits for a 407, which never comes where its source or `default` makes it another tool.
  if (proxy.has_login) set("GIT_HTTP_PROXY_AUTHMETHOD", "basic");
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
                           "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}) {
    set(name, bundle_path);
  }
  for (const policy::Rule& rule : tool.allow) {
    // libpq reads no other variable.
    if (rule.as<policy::PostgresRule>() != nullptr) set("PGSSLROOTCERT", bundle_path);
    if (!rule.credential) continue;
    for (const policy::Credential* credential : rule.credential->each()) {
      if (const auto& source = credential->source; source && source->kind == policy::SecretRef::Kind::env) {
        set(source->name, policy::credential_placeholder);
      }
      if (credential->inject.kind == policy::Injection::Kind::sigv4) {
        for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"})
          set(name, policy::credential_placeholder);
      }
    }
  }
  for (const auto& [name, value] : tool.env) set(name, value);
  return variables;
}

CommandEnvironment command_environment(const policy::Environment& inherited,
                                       const std::vector<policy::SecretRef>& named, const redaction::Matcher& secrets,
                                       const Variables& added, const std::vector<std::string>& passed) {
  CommandEnvironment environment{.variables = {added.begin(), added.end()}};
  // Programs with a trust store of their own, beyond those that `penstock env` provides for.
  for (const char* name :
       {"CARGO_HTTP_CAINFO", "DENO_CERT", "NIX_SSL_CERT_FILE", "HTTPLIB2_CA_CERTS", "HEX_CACERTS_PATH"}) {
    environment.variables.try_emplace(name, environment.variables["SSL_CERT_FILE"]);
  }
  for (const auto& [name, value] : inherited) {
    redaction::Findings findings;
    const bool is_passed = std::ranges::count(passed, name) != 0;
    if (!is_passed && (environment.variables.contains(name) || is_proxy_variable(name))) continue;
    if (!is_passed && (secrets.find(value, findings) ||
                       std::ranges::count(named, policy::SecretRef{policy::SecretRef::Kind::env, name}) != 0)) {
      environment.withheld.push_back(name);
    } else {
      environment.variables[name] = value;
    }
  }
  return environment;
}

}  // namespace penstock::cli
