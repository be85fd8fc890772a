#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/base/secret.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// The TOOL:TOKEN of a Proxy-Authorization field.
struct ProxyLogin {
  std::string_view tool;
  std::string_view token;
};

/// The grant that a client's credentials or address stand for. The caller has looked it up, and it counts on the
/// client's listener.
struct GrantClaim {
  bool valid = false;  // If not, the client is refused whatever else would match.
  std::string_view tool;
};

/// What identifies a client that has no token. At least one of the two is set.
struct Claim {
  std::optional<std::uint32_t> uid;
  std::optional<Cidr> source;

  /// Whether one client could fit both.
  bool overlaps(const Claim& other) const;
  std::string to_string() const;
  auto operator<=>(const Claim&) const = default;
};

/// None for a match that needs a token.
std::vector<Claim> claims_of(const Match& match);

/// `unknown_tool` for a client outside the listener's `from`.
Status check_served(const Listener& listener, const IpAddress& client);

/// Whether some client of this listener could be this tool.
bool leads_to(const Listener& listener, const Tool& tool);
/// What to tell the operator of a tool that no listener leads to.
std::string describe_unreachable(const Tool& tool);

/// Says which tool is calling. Borrows the policy, which must outlive it. Immutable, so safe on any thread.
class ToolIdentifier {
 public:
  using ReadSecret = std::function<Result<Secret>(const SecretRef&)>;

  /// Reads each token once. Fails if one is unreadable or empty, unless it is a team's: that keeps the value that it
  /// has in `previous`, or else lets nobody in.
  static Result<ToolIdentifier> create(const Policy& policy, const ReadSecret& read_secret,
                                       const ToolIdentifier* previous = nullptr);

  /// Never null. Refuses with `proxy_auth_required` where a token or a grant could help, else with `unknown_tool`,
  /// which a client outside the listener's `from` gets too. `uid` owns the client's socket, if that is known.
  Result<const Tool*> identify(const Listener& listener, const IpAddress& client,
                               const std::optional<ProxyLogin>& login, std::optional<std::uint32_t> uid = {},
                               const std::optional<GrantClaim>& grant = {}) const;

  /// Whether the owner of a socket can make a difference on this listener.
  bool needs_uid(const Listener& listener) const {
    return uses_uids_ && !listener.tool && listener.mode != Listener::Mode::dns;
  }

 private:
  struct Caller {
    const IpAddress& address;
    std::optional<std::uint32_t> uid;

    bool fits(const Match& match) const;
    bool fits(const Claim& claim) const;
  };
  struct Token {
    const Match* match;
    Secret secret;
  };
  struct Entry {
    const Tool* tool;
    std::vector<Token> tokens;
  };
  struct Claimant {
    Claim claim;
    const Tool* tool;
  };

  ToolIdentifier() = default;
  const Tool* find(const Listener& listener, const Caller& client, const std::optional<ProxyLogin>& login) const;
  const Secret* token_of(std::string_view tool, const SecretRef& reference) const;
  const Tool* by_name(std::string_view name) const;
  const Tool* by_login(const Caller& client, const ProxyLogin& login) const;
  bool token_could_help(const Caller& client) const;
  Reason reason_to_refuse(const Listener& listener, const Caller& client) const;

  std::unordered_map<std::string_view, Entry> tools_;
  std::vector<Claimant> claimants_;  // Those with a uid first; then the longest prefix first.
  bool uses_uids_ = false;
  bool issues_grants_ = false;
};

}  // namespace penstock::policy
