#include "policy/rules/policy.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/rules/networks.hpp"
#include "policy/rules/paths/glob.hpp"

namespace penstock::policy {

bool Listener::serves(const IpAddress& client) const { return from.empty() || any_contains(from, client); }

std::string_view name_of(Listener::Mode mode) {
  if (mode == Listener::Mode::dns) return "dns";
  return mode == Listener::Mode::proxy ? "proxy" : "transparent";
}

bool Webhook::is_usable(std::string_view text) {
  const bool has_scheme = text.starts_with("https://") || text.starts_with("http://");
  return has_scheme && printable(text) == text && text.find(' ') == std::string_view::npos && Url::parse(text);
}

bool Server::has_dns_listener() const {
  return std::ranges::find(listen, Listener::Mode::dns, &Listener::mode) != listen.end();
}

bool ParentProxy::carries(const Host& host) const {
  return std::ranges::none_of(bypass, [&](const HostPattern& each) { return each.matches(host); });
}

bool Include::owns(std::string_view tool) const {
  // `default` takes every client that is nobody else's, so no wildcard hands it over.
  if (tool == default_tool_name) return std::ranges::count(tools, tool) != 0;
  return matches_any_glob(tools, tool);
}

const Tool* Policy::find_tool(std::string_view name) const {
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found == tools.end() ? nullptr : &*found;
}

Result<const Tool*> Policy::choose_tool(const std::optional<std::string>& name) const {
  if (const Tool* tool = find_tool(name ? std::string_view(*name) : default_tool_name)) return tool;
  if (!name && tools.size() == 1) return &tools.front();
  if (!name && std::ranges::count(tools, false, has_programs) == 1)
    return &*std::ranges::find(tools, false, has_programs);
  if (tools.empty()) return Error{Reason::unknown_tool, "the policy has no tools"};

  std::string names;
  for (const Tool& tool : tools) names += (names.empty() ? "" : ", ") + tool.name;
  return Error{Reason::unknown_tool,
               name ? fmt::format("the policy has no tool '{}'; it has: {}", printable(*name), names)
                    : fmt::format("say which tool is meant (--tool, or `tool` in a test); the policy has: {}", names)};
}

std::vector<SecretRef> secrets_named(const Policy& policy) {
  std::vector<SecretRef> secrets = policy.redaction.values;
  for (const auto& credential : policy.credentials) {
    for (SecretRef& secret : credential->secrets()) secrets.push_back(std::move(secret));
  }
  for (const Tool& tool : policy.tools) {
    for (const Match& match : tool.matches) {
      if (match.token) secrets.push_back(*match.token);
    }
  }
  if (policy.audit.key) secrets.push_back(*policy.audit.key);
  if (policy.upstream.proxy && policy.upstream.proxy->auth) secrets.push_back(*policy.upstream.proxy->auth);
  if (policy.server.admin && policy.server.admin->token) secrets.push_back(*policy.server.admin->token);
  if (policy.server.store && policy.server.store->password) secrets.push_back(*policy.server.store->password);
  if (const auto& webhook = policy.server.webhook; webhook && webhook->secret_url) {
    secrets.push_back(*webhook->secret_url);
  }
  for (const Replica& replica : policy.server.replicas) {
    if (replica.admin && replica.admin->token) secrets.push_back(*replica.admin->token);
  }
  if (policy.telemetry) {
    for (const auto& [name, value] : policy.telemetry->headers) secrets.push_back(value);
  }
  return secrets;
}

}  // namespace penstock::policy
