#include "proxy/firewall/rules.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::firewall {
namespace {

using policy::Listener;
using Rules = std::vector<Rule>;

constexpr std::uint16_t dns_port = 53;
constexpr std::uint16_t quic_port = 443;
constexpr std::size_t max_interface_name = 15;
// Docker's resolver also answers on a random port of this address.
constexpr std::string_view docker_resolver = "127.0.0.11";

Family family_of(const IpAddress& address) { return address.is_v4() ? Family::v4 : Family::v6; }

void append(Rules& rules, const Rules& more) { rules.insert(rules.end(), more.begin(), more.end()); }

Rule pass_icmp6(std::uint16_t type) { return {.family = Family::v6, .protocol = Protocol::icmp6, .port = type}; }

/// A rule with no test but the source, for each range of clients that can reach the listener.
Rules clients_of(const Listener& listener) {
  const IpAddress& address = listener.address.address;
  if (listener.from.empty()) return {{.family = family_of(address)}};
  const bool dual_stack = !address.is_v4() && address.is_unspecified();
  Rules rules;
  for (const Cidr& range : listener.from) {
    if (!dual_stack && range.network().is_v4() != address.is_v4()) continue;
    rules.push_back({.family = family_of(range.network())});
    if (range.prefix_length() > 0) rules.back().source = range;
  }
  return rules;
}

std::vector<Protocol> protocols_of(const Listener& listener) {
  if (listener.mode == Listener::Mode::dns) return {Protocol::udp, Protocol::tcp};
  return {Protocol::tcp};
}

/// Sends `port` (0: all) to the listeners of a mode. The one with the narrowest `from` gets a client that several
/// serve.
Rules divert_to(const std::vector<Listener>& listeners, Listener::Mode mode, std::uint16_t port) {
  std::multimap<int, Rule, std::greater<>> by_prefix_length;
  for (const Listener& listener : listeners) {
    if (listener.mode != mode) continue;
    for (Rule rule : clients_of(listener)) {
      rule.port = port;
      rule.action = Action::divert;
      rule.target = listener.address;
      for (const Protocol protocol : protocols_of(listener)) {
        rule.protocol = protocol;
        by_prefix_length.emplace(rule.source ? rule.source->prefix_length() : 0, rule);
      }
    }
  }
  Rules rules;
  for (const auto& [length, rule] : by_prefix_length) rules.push_back(rule);
  return rules;
}

/// Lookups go to a DNS listener wherever they were sent; other TCP that would leave goes to a transparent one.
Rules diversions(const std::vector<Listener>& listeners) {
  Rules rules = divert_to(listeners, Listener::Mode::dns, dns_port);
  rules.push_back({.condition = Condition::to_this_host});
  append(rules, divert_to(listeners, Listener::Mode::transparent, 0));
  return rules;
}

Rules admit_to(const Listener& listener) {
  Rules rules;
  for (Rule rule : clients_of(listener)) {
    rule.port = listener.address.port;
    if (listener.address.address.is_unspecified()) {
      rule.condition = Condition::to_this_host;
    } else {
      rule.destination = listener.address.address;
    }
    for (const Protocol protocol : protocols_of(listener)) {
      rule.protocol = protocol;
      rules.push_back(rule);
    }
  }
  return rules;
}

Status check_ports(const std::vector<Listener>& listeners) {
  for (const Listener& listener : listeners) {
    if (listener.address.port != 0) continue;
    return Error{Reason::bad_configuration,
                 listener.location.to_string() + ": the rules must know the listener's port; replace port 0"};
  }
  return {};
}

Status check_uid(const policy::Policy& policy, std::uint32_t proxy_uid) {
  for (const policy::Tool& tool : policy.tools) {
    for (const policy::Match& match : tool.matches) {
      if (std::ranges::count(match.uids, proxy_uid) == 0) continue;
      return Error{Reason::bad_configuration,
                   fmt::format("{}: the tool '{}' runs as uid {}, which --uid would exempt; name the proxy's own user",
                               match.location.to_string(), tool.name, proxy_uid)};
    }
  }
  return {};
}

/// A resolver in the sandbox's own namespace would carry its names out.
Rules refuse_local_resolvers(const policy::Policy& policy) {
  Rules rules{{.family = Family::v4, .destination = IpAddress::parse(docker_resolver), .action = Action::reject}};
  for (const Protocol protocol : {Protocol::udp, Protocol::tcp}) {
    rules.push_back({.protocol = protocol, .port = dns_port, .action = Action::reject});
    for (const Endpoint& resolver : policy.upstream.resolvers) {
      if (resolver.port == dns_port) continue;
      rules.push_back({.family = family_of(resolver.address),
                       .destination = resolver.address,
                       .protocol = protocol,
                       .port = resolver.port,
                       .action = Action::reject});
    }
  }
  return rules;
}

Status check_interface(std::string_view name) {
  const std::string_view stem = name.ends_with('*') ? name.substr(0, name.size() - 1) : name;
  const auto fits = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  if (stem.empty() || stem.front() == '-' || name.size() > max_interface_name || !std::ranges::all_of(stem, fits)) {
    return Error{Reason::bad_configuration,
                 fmt::format("'{}' is not an interface name; use up to {} letters, digits, '-', '_' and '.', with a "
                             "final '*' for every name that starts so",
                             printable(name), max_interface_name)};
  }
  if (name == "lo" || (name != stem && std::string_view("lo").starts_with(stem))) {
    return Error{Reason::bad_configuration,
                 fmt::format("'{}' covers loopback; for a sandbox in the proxy's own namespace use --uid", name)};
  }
  return {};
}

Rules arriving_by(const std::vector<std::string>& interfaces, const Rules& rules) {
  Rules all;
  for (const std::string& interface : interfaces) {
    for (Rule rule : rules) {
      rule.in = interface;
      all.push_back(std::move(rule));
    }
  }
  return all;
}

}  // namespace

Result<Ruleset> sidecar_rules(const policy::Policy& policy, std::uint32_t proxy_uid) {
  const std::vector<Listener>& listeners = policy.server.listen;
  if (auto checked = check_ports(listeners); !checked) return checked.error();
  if (auto checked = check_uid(policy, proxy_uid); !checked) return checked.error();

  // No connection is trusted for being established, so none that predates the rules survives them. What the kernel
  // still sends for a socket that the proxy has closed has no owner, and is known by its mark.
  const Rules seal{{.condition = Condition::over_loopback},
                   {.protocol = Protocol::tcp, .condition = Condition::from_proxy, .action = Action::mark},
                   {.condition = Condition::from_proxy},
                   {.condition = Condition::from_other, .action = Action::drop},
                   {.protocol = Protocol::tcp, .condition = Condition::marked},
                   pass_icmp6(router_solicitation),
                   pass_icmp6(neighbour_solicitation),
                   pass_icmp6(neighbour_advertisement),
                   {.action = Action::drop}};

  // Only this hook can answer with an error, but it cannot see where a diverted packet will leave.
  Rules refusals{{.condition = Condition::from_proxy}};
  for (const Listener& listener : listeners) {
    if (listener.address.port == dns_port) append(refusals, admit_to(listener));
  }
  append(refusals, refuse_local_resolvers(policy));
  refusals.push_back({.condition = Condition::to_this_host});
  refusals.push_back({.condition = Condition::from_other, .action = Action::reject});

  Rules diverted{{.condition = Condition::from_proxy}};
  append(diverted, diversions(listeners));
  return Ruleset{{{{"mangle", "postrouting"}, seal}, {{"filter", "output"}, refusals}, {{"nat", "output"}, diverted}},
                 proxy_uid};
}

std::vector<Listener> gateway_listeners(const policy::Policy& policy) {
  std::vector<Listener> listeners = policy.server.listen;
  for (const policy::Replica& replica : policy.server.replicas) {
    for (const Listener& each : replica.listen) {
      const bool is_known = std::ranges::count(listeners, each.address, &Listener::address) != 0;
      if (each.mode == Listener::Mode::proxy && !is_known) listeners.push_back(each);
    }
  }
  return listeners;
}

Result<Ruleset> gateway_rules(const policy::Policy& policy, const std::vector<std::string>& interfaces) {
  for (const std::string& interface : interfaces) {
    if (auto checked = check_interface(interface); !checked) return checked.error();
  }
  std::vector<Listener> listeners = gateway_listeners(policy);
  std::erase_if(listeners, [](const Listener& listener) { return listener.address.address.is_loopback(); });
  if (listeners.empty()) {
    return Error{Reason::bad_configuration,
                 "every listener is on loopback, which no sandbox behind an interface can reach; add one to "
                 "server.listen with an address of this host and `from`"};
  }
  if (auto checked = check_ports(listeners); !checked) return checked.error();

  const Rules neighbours{pass_icmp6(neighbour_solicitation), pass_icmp6(neighbour_advertisement)};
  Rules sources = neighbours;
  sources.push_back({.condition = Condition::forged_source, .action = Action::drop});

  Rules forwarded = arriving_by(interfaces, {{.action = Action::drop}});
  for (const std::string& interface : interfaces) forwarded.push_back({.out = interface, .action = Action::drop});

  Rules admitted = neighbours;
  for (const Listener& listener : listeners) append(admitted, admit_to(listener));
  admitted.push_back({.protocol = Protocol::udp, .port = quic_port, .action = Action::reject});
  admitted.push_back({.action = Action::drop});

  // A host that does not forward would discard QUIC in silence, so it is brought in to be rejected.
  Rules diverted = diversions(listeners);
  diverted.push_back(
      {.protocol = Protocol::udp, .port = quic_port, .action = Action::divert, .target = {.port = quic_port}});

  // Container engines put their own ACCEPT first in iptables' filter table; they leave mangle alone.
  return Ruleset{{{{"mangle", "forward"}, forwarded},
                  {{"filter", "input"}, arriving_by(interfaces, admitted)},
                  {{"raw", "prerouting"}, arriving_by(interfaces, sources)},
                  {{"nat", "prerouting"}, arriving_by(interfaces, diverted)}}};
}

}  // namespace penstock::firewall
