#include "policy/identify.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "policy/networks.hpp"

namespace penstock::policy {
namespace {

bool admits(const Match& match, const IpAddress& client) {
  return match.sources.empty() || any_contains(match.sources, client);
}

}  // namespace

bool leads_to(const Listener& listener, const Tool& tool) {
  if (listener.tool) return *listener.tool == tool.name;
  return tool.name == default_tool_name || std::ranges::any_of(tool.matches, [&](const Match& match) {
           return !match.token || listener.mode == Listener::Mode::proxy;
         });
}

std::string describe_unreachable(const Tool& tool) {
  return fmt::format(
      "no client can be tool '{}': name it as a listener's `tool`, or give it a `match` and have a listener that names "
      "no tool",
      tool.name);
}

Result<ToolIdentifier> ToolIdentifier::create(const Policy& policy, const ReadSecret& read_secret) {
  ToolIdentifier identifier;
  for (const Tool& tool : policy.tools) {
    Entry entry{&tool, {}};
    for (const Match& match : tool.matches) {
      if (!match.token) {
        for (const Cidr& network : match.sources) identifier.sources_.push_back({network, &tool});
        continue;
      }
      auto secret = read_secret(*match.token);
      if (!secret || secret->size() == 0) {
        return Error{Reason::bad_configuration,
                     fmt::format("{}: the token of tool '{}' is unusable: {}", match.location.to_string(), tool.name,
                                 secret ? match.token->name + " is empty" : secret.error().message)};
      }
      entry.tokens.push_back({&match, std::move(*secret)});
    }
    identifier.tools_.emplace(tool.name, std::move(entry));
  }
  std::ranges::sort(identifier.sources_, std::greater{},
                    [](const Source& source) { return source.network.prefix_length(); });
  return identifier;
}

Result<const Tool*> ToolIdentifier::identify(const Listener& listener, const IpAddress& client,
                                             const std::optional<ProxyLogin>& login) const {
  if (!listener.serves(client)) {
    return Error{Reason::unknown_tool,
                 fmt::format("this listener does not serve {}; its `from` would have to list it", client.to_string())};
  }
  if (const Tool* tool = find(listener, client, login)) return tool;

  const bool ask = listener.mode == Listener::Mode::proxy && token_could_help(client);
  const Reason reason = ask ? Reason::proxy_auth_required : Reason::unknown_tool;
  // One message for a wrong name, token or source, so that it confirms no guess.
  if (login) return Error{reason, "the proxy credentials are not those of a tool that may call from this address"};
  if (ask) return Error{reason, "say which tool is calling: put TOOL:TOKEN in the proxy URL"};
  return Error{reason,
               fmt::format("no tool matches {0}; a tool with `match: {{source: {0}}}`, or one named `{1}`, would",
                           client.to_string(), default_tool_name)};
}

const Tool* ToolIdentifier::find(const Listener& listener, const IpAddress& client,
                                 const std::optional<ProxyLogin>& login) const {
  if (listener.tool) return by_name(*listener.tool);
  if (login) return by_login(client, *login);
  for (const Source& source : sources_) {
    if (source.network.contains(client)) return source.tool;
  }
  return by_name(default_tool_name);
}

const Tool* ToolIdentifier::by_name(std::string_view name) const {
  const auto found = tools_.find(name);
  return found == tools_.end() ? nullptr : found->second.tool;
}

const Tool* ToolIdentifier::by_login(const IpAddress& client, const ProxyLogin& login) const {
  const auto found = tools_.find(login.tool);
  if (found == tools_.end()) return nullptr;
  const bool valid = std::ranges::any_of(found->second.tokens, [&](const Token& token) {
    return admits(*token.match, client) && token.secret.matches(login.token);
  });
  return valid ? found->second.tool : nullptr;
}

bool ToolIdentifier::token_could_help(const IpAddress& client) const {
  return std::ranges::any_of(tools_, [&](const auto& named) {
    return std::ranges::any_of(named.second.tokens, [&](const Token& token) { return admits(*token.match, client); });
  });
}

}  // namespace penstock::policy
