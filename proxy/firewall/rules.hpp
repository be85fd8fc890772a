#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/policy.hpp"

// What the firewall must do, in terms that both back ends can spell. Nothing here touches the system.
namespace penstock::firewall {

enum class Family { both, v4, v6 };
enum class Protocol { any, tcp, udp, icmp6 };

enum class Condition {
  none,
  from_proxy,     // The socket belongs to Ruleset::proxy_uid.
  from_other,     // There is a socket, with another owner. Only after a from_proxy rule that passes.
  marked,         // The connection has met Action::mark.
  to_this_host,   // The destination is an address of this network namespace.
  over_loopback,  // It leaves through `lo`.
  forged_source,  // The route back to the source does not use the interface that it came in by.
};

/// `pass` ends our chain and leaves the packet to others' rules. `mark` goes on to the next rule.
enum class Action { pass, drop, reject, mark, divert };

/// The bit of the connection mark that Action::mark sets.
constexpr std::uint32_t proxy_mark = 0x10000000;

// ICMPv6 types.
constexpr std::uint16_t router_solicitation = 133;
constexpr std::uint16_t neighbour_solicitation = 135;
constexpr std::uint16_t neighbour_advertisement = 136;

struct Rule {
  Family family = Family::both;
  std::string in;  // An interface name, or a prefix and `*`.
  std::string out;
  std::optional<Cidr> source;
  std::optional<IpAddress> destination;
  Protocol protocol = Protocol::any;
  std::uint16_t port = 0;  // The destination port, or the ICMPv6 type. 0: any.
  Condition condition = Condition::none;
  Action action = Action::pass;
  Endpoint target;  // For `divert`. With an unspecified address, that port of this host.
};

struct Hook {
  std::string_view table;  // As iptables names it; this gives the order among chains of one hook.
  std::string_view name;
};

struct Chain {
  Hook hook;
  std::vector<Rule> rules;
};

struct Ruleset {
  std::vector<Chain> chains;  // Those that shut come first, for a back end that loads them one by one.
  std::uint32_t proxy_uid = 0;
};

/// For a network namespace that the proxy shares with its sandbox.
Result<Ruleset> sidecar_rules(const policy::Policy& policy, std::uint32_t proxy_uid);

/// For a host whose sandboxes are behind these interfaces.
Result<Ruleset> gateway_rules(const policy::Policy& policy, const std::vector<std::string>& interfaces);

/// This replica's, and the others' proxy listeners, among which a sandbox may choose.
std::vector<policy::Listener> gateway_listeners(const policy::Policy& policy);

}  // namespace penstock::firewall
