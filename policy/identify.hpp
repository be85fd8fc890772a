#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/policy.hpp"
#include "policy/types/secret.hpp"

namespace penstock::policy {

/// The TOOL:TOKEN of a Proxy-Authorization field.
struct ProxyLogin {
  std::string_view tool;
  std::string_view token;
};

/// Whether some client of this listener could be this tool.
bool leads_to(const Listener& listener, const Tool& tool);
/// What to tell the operator of a tool that no listener leads to.
std::string describe_unreachable(const Tool& tool);

/// Says which tool is calling. Borrows the policy, which must outlive it. Immutable, so safe on any thread.
class ToolIdentifier {
 public:
  using ReadSecret = std::function<Result<Secret>(const SecretRef&)>;

  /// Reads each token once. Fails if one is unreadable or empty.
  static Result<ToolIdentifier> create(const Policy& policy, const ReadSecret& read_secret);

  /// Never null. Refuses with `proxy_auth_required` where a token could help, else with `unknown_tool`, which a
  /// client outside the listener's `from` gets too.
  Result<const Tool*> identify(const Listener& listener, const IpAddress& client,
                               const std::optional<ProxyLogin>& login) const;

 private:
  struct Token {
    const Match* match;
    Secret secret;
  };
  struct Entry {
    const Tool* tool;
    std::vector<Token> tokens;
  };
  struct Source {
    Cidr network;
    const Tool* tool;
  };

  ToolIdentifier() = default;
  const Tool* find(const Listener& listener, const IpAddress& client, const std::optional<ProxyLogin>& login) const;
  const Tool* by_name(std::string_view name) const;
  const Tool* by_login(const IpAddress& client, const ProxyLogin& login) const;
  bool token_could_help(const IpAddress& client) const;

  std::unordered_map<std::string_view, Entry> tools_;
  std::vector<Source> sources_;  // Those that need no token, longest prefix first.
};

}  // namespace penstock::policy
