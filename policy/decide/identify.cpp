#include "policy/decide/identify.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "policy/rules/networks.hpp"

namespace penstock::policy {
namespace {

/// Each value, or one that is unset if there are none.
template <class T>
std::vector<std::optional<T>> each_or_unset(const std::vector<T>& values) {
  if (values.empty()) return {std::optional<T>()};
  return {values.begin(), values.end()};
}

}  // namespace

bool Claim::overlaps(const Claim& other) const {
  return (!uid || !other.uid || uid == other.uid) &&
         (!source || !other.source || source->contains(other.source->network()) ||
          other.source->contains(source->network()));
}

std::string Claim::to_string() const {
  if (!uid) return source->to_string();
  return source ? fmt::format("uid {} from {}", *uid, source->to_string()) : fmt::format("uid {}", *uid);
}

std::vector<Claim> claims_of(const Match& match) {
  std::vector<Claim> claims;
  if (match.token) return claims;
  for (const auto& uid : each_or_unset(match.uids)) {
    for (const auto& source : each_or_unset(match.sources)) {
      if (uid || source) claims.push_back({uid, source});
    }
  }
  return claims;
}

Status check_served(const Listener& listener, const IpAddress& client) {
  if (listener.serves(client)) return {};
  return Error{Reason::unknown_tool,
               fmt::format("this listener does not serve {}; its `from` would have to list it", client.to_string())};
}

bool ToolIdentifier::Caller::fits(const Match& match) const {
  return (match.sources.empty() || any_contains(match.sources, address)) &&
         (match.uids.empty() || (uid && std::ranges::find(match.uids, *uid) != match.uids.end()));
}

bool ToolIdentifier::Caller::fits(const Claim& claim) const {
  return (!claim.uid || claim.uid == uid) && (!claim.source || claim.source->contains(address));
}

bool leads_to(const Listener& listener, const Tool& tool) {
  if (listener.mode == Listener::Mode::dns) return false;
  if (listener.tool) return *listener.tool == tool.name;
  return tool.grant_only || tool.name == default_tool_name ||
         std::ranges::any_of(
             tool.matches, [&](const Match& match) { return !match.token || listener.mode == Listener::Mode::proxy; });
}

std::string describe_unreachable(const Tool& tool) {
  return fmt::format(
      "no client can be tool '{}': name it as a listener's `tool`, or give it a `match` and have a listener that names "
      "no tool; if it is only for `run --tool`, set `grant_only: true`",
      tool.name);
}

Result<ToolIdentifier> ToolIdentifier::create(const Policy& policy, const ReadSecret& read_secret,
                                              const ToolIdentifier* previous) {
  ToolIdentifier identifier;
  identifier.issues_grants_ = policy.server.admin.has_value();
  for (const Tool& tool : policy.tools) {
    Entry entry{&tool, {}};
    for (const Match& match : tool.matches) {
      identifier.uses_uids_ = identifier.uses_uids_ || !match.uids.empty();
      for (const Claim& claim : claims_of(match)) identifier.claimants_.push_back({claim, &tool});
      if (!match.token) continue;
      auto secret = read_secret(*match.token);
      if (tool.is_included && (!secret || secret->size() == 0)) {
        const Secret* kept = previous != nullptr ? previous->token_of(tool.name, *match.token) : nullptr;
        if (kept != nullptr) entry.tokens.push_back({&match, Secret(kept->reveal())});
        continue;
      }
      if (!secret || secret->size() == 0) {
        return Error{Reason::bad_configuration,
                     fmt::format("{}: the token of tool '{}' is unusable: {}", match.location.to_string(), tool.name,
                                 secret ? match.token->name + " is empty" : secret.error().message)};
      }
      entry.tokens.push_back({&match, std::move(*secret)});
    }
    identifier.tools_.emplace(tool.name, std::move(entry));
  }
  // A team's clients that none of its tools matches, as when its file is left out, must not become another's.
  for (const Include& include : policy.includes) {
    for (const Cidr& range : include.sources) identifier.claimants_.push_back({{{}, range}, nullptr});
  }
  std::ranges::sort(identifier.claimants_, std::greater{}, [](const Claimant& each) {
    return std::tuple(each.claim.uid.has_value(), each.claim.source ? each.claim.source->prefix_length() : -1,
                      each.tool != nullptr);
  });
  return identifier;
}

Result<const Tool*> ToolIdentifier::identify(const Listener& listener, const IpAddress& client,
                                             const std::optional<ProxyLogin>& login, std::optional<std::uint32_t> uid,
                                             const std::optional<GrantClaim>& grant) const {
  if (Status served = check_served(listener, client); !served) return served.error();
  const Caller caller{client, uid};
  if (grant) {
    if (const Tool* tool = grant->valid ? by_name(grant->tool) : nullptr) return tool;
    return Error{reason_to_refuse(listener, caller),
                 "the grant has ended, or is not one for this tool and address; ask for a new one"};
  }
  const Tool* tool = find(listener, caller, login);
  if (tool != nullptr && !tool->grant_only) return tool;

  const Reason reason = reason_to_refuse(listener, caller);
  if (tool != nullptr) {
    return Error{reason, fmt::format("tool '{}' is `grant_only`: use the proxy URL of a grant, or call from a grant's "
                                     "source",
                                     tool->name)};
  }
  // One message for a wrong name, token or source, so that it confirms no guess.
  if (login) return Error{reason, "the proxy credentials are not those of a tool that may call from this address"};
  if (reason == Reason::proxy_auth_required) {
    return Error{reason, "say which tool is calling: put TOOL:TOKEN in the proxy URL"};
  }
  if (uid) {
    return Error{
        reason,
        fmt::format("no tool matches uid {0} at {1}; a tool with `match: {{uid: {0}}}`, or one named `{2}`, would",
                    *uid, client.to_string(), default_tool_name)};
  }
  return Error{reason,
               fmt::format("no tool matches {0}; a tool with `match: {{source: {0}}}`, or one named `{1}`, would",
                           client.to_string(), default_tool_name)};
}

const Tool* ToolIdentifier::find(const Listener& listener, const Caller& client,
                                 const std::optional<ProxyLogin>& login) const {
  if (listener.tool) return by_name(*listener.tool);
  if (login) return by_login(client, *login);
  for (const Claimant& each : claimants_) {
    if (client.fits(each.claim)) return each.tool;
  }
  return by_name(default_tool_name);
}

const Secret* ToolIdentifier::token_of(std::string_view tool, const SecretRef& reference) const {
  const auto found = tools_.find(tool);
  if (found == tools_.end()) return nullptr;
  for (const Token& token : found->second.tokens) {
    if (token.match->token == reference) return &token.secret;
  }
  return nullptr;
}

const Tool* ToolIdentifier::by_name(std::string_view name) const {
  const auto found = tools_.find(name);
  return found == tools_.end() ? nullptr : found->second.tool;
}

const Tool* ToolIdentifier::by_login(const Caller& client, const ProxyLogin& login) const {
  const auto found = tools_.find(login.tool);
  if (found == tools_.end()) return nullptr;
  const bool valid = std::ranges::any_of(found->second.tokens, [&](const Token& token) {
    return client.fits(*token.match) && token.secret.matches(login.token);
  });
  return valid ? found->second.tool : nullptr;
}

bool ToolIdentifier::token_could_help(const Caller& client) const {
  return std::ranges::any_of(tools_, [&](const auto& named) {
    return !named.second.tool->grant_only &&
           std::ranges::any_of(named.second.tokens, [&](const Token& token) { return client.fits(*token.match); });
  });
}

Reason ToolIdentifier::reason_to_refuse(const Listener& listener, const Caller& client) const {
  const bool ask =
      listener.mode == Listener::Mode::proxy && (issues_grants_ || (!listener.tool && token_could_help(client)));
  return ask ? Reason::proxy_auth_required : Reason::unknown_tool;
}

}  // namespace penstock::policy
