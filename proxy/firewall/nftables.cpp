#include <fmt/format.h>

#include "proxy/firewall/text.hpp"

namespace penstock::firewall {
namespace {

/// Just ahead of iptables' table of the same name, so that our diversion wins over a container engine's.
int priority_of(const Hook& hook) {
  if (hook.table == "raw") return -301;
  if (hook.table == "mangle") return -151;
  return hook.table == "nat" ? -101 : -1;
}

std::string spell_condition(Condition condition, std::uint32_t uid) {
  switch (condition) {
    case Condition::none:
      return "";
    case Condition::from_proxy:
      return fmt::format("meta skuid {} ", uid);
    case Condition::from_other:
      return fmt::format("meta skuid != {} ", uid);
    case Condition::marked:
      return fmt::format("ct mark & {0:#010x} == {0:#010x} ", proxy_mark);
    case Condition::to_this_host:
      return "fib daddr type local ";
    case Condition::over_loopback:
      return "oifname \"lo\" ";
    case Condition::forged_source:
      return "fib saddr . iif oif missing ";
  }
  return "";
}

std::string spell_action(const Rule& rule, std::string_view ip) {
  switch (rule.action) {
    case Action::pass:
      return "accept";
    case Action::drop:
      return "drop";
    case Action::mark:
      return fmt::format("ct mark set ct mark | {:#010x}", proxy_mark);
    case Action::reject:
      if (!rule.destination) return "reject";
      return fmt::format("reject with {} port-unreachable", rule.family == Family::v4 ? "icmp" : "icmpv6");
    case Action::divert:
      if (rule.target.address.is_unspecified()) return fmt::format("redirect to :{}", rule.target.port);
      return fmt::format("dnat {} to {}", ip, rule.target.to_string());
  }
  return "drop";
}

std::string_view name_of_icmp6(std::uint16_t type) {
  if (type == router_solicitation) return "nd-router-solicit";
  return type == neighbour_solicitation ? "nd-neighbor-solicit" : "nd-neighbor-advert";
}

std::string spell_protocol(const Rule& rule) {
  if (rule.protocol == Protocol::any) return "";
  if (rule.protocol == Protocol::icmp6) return fmt::format("icmpv6 type {} ", name_of_icmp6(rule.port));
  if (rule.port == 0) return fmt::format("meta l4proto {} ", name_of(rule.protocol));
  return fmt::format("{} dport {} ", name_of(rule.protocol), rule.port);
}

std::string spell(const Rule& rule, std::uint32_t uid) {
  const std::string_view ip = rule.family == Family::v4 ? "ip" : "ip6";
  std::string text;
  if (!rule.in.empty()) text += fmt::format("iifname \"{}\" ", rule.in);
  if (!rule.out.empty()) text += fmt::format("oifname \"{}\" ", rule.out);
  if (rule.source) {
    const IpAddress& network = rule.source->network();
    const bool single = static_cast<std::size_t>(rule.source->prefix_length()) == 8 * network.bytes().size();
    text += fmt::format("{} saddr {} ", ip, single ? network.to_string() : rule.source->to_string());
  }
  if (rule.destination) text += fmt::format("{} daddr {} ", ip, rule.destination->to_string());
  if (rule.family != Family::both && !rule.source && !rule.destination && rule.protocol != Protocol::icmp6) {
    text += rule.family == Family::v4 ? "meta nfproto ipv4 " : "meta nfproto ipv6 ";
  }
  return text + spell_protocol(rule) + spell_condition(rule.condition, uid) + spell_action(rule, ip);
}

std::string spell_table(const Ruleset& ruleset) {
  std::string text = fmt::format("{} {{\n", nftables_table);
  for (const auto& [hook, rules] : ruleset.chains) {
    text += fmt::format("  chain {0}_{1} {{\n    type {2} hook {1} priority {3}; policy accept;\n", hook.table,
                        hook.name, hook.table == "nat" ? "nat" : "filter", priority_of(hook));
    for (const Rule& rule : rules) text += fmt::format("    {}\n", spell(rule, ruleset.proxy_uid));
    text += "  }\n";
  }
  return text + "}\n";
}

/// Each line of a table after the name of its chain.
Lines placed_lines(std::string_view table) {
  constexpr std::string_view opening = "chain ";
  constexpr std::string_view newer_fib = "iif check missing";  // As newer releases of nft list it.
  Lines placed;
  std::string chain;
  for (const std::string& line : lines_of(table)) {
    if (line.starts_with(opening)) {
      chain = line.substr(opening.size(), line.rfind(' ') - opening.size()) + ": ";
    } else if (line != "}" && !line.starts_with(nftables_table)) {
      std::string& rule = placed.emplace_back(chain + line);
      if (const auto at = rule.find(newer_fib); at != std::string::npos)
        rule.replace(at, newer_fib.size(), "iif oif missing");
    }
  }
  return placed;
}

}  // namespace

std::string nftables_script(const Ruleset& ruleset) {
  // Declaring the table first lets the deletion succeed where there was none.
  return fmt::format("{0}\ndelete {0}\n{1}", nftables_table, ruleset.chains.empty() ? "" : spell_table(ruleset));
}

Lines nftables_differences(const Ruleset& ruleset, std::string_view listing) {
  if (listing.empty()) return {fmt::format("missing: {}", nftables_table)};
  return compare(placed_lines(spell_table(ruleset)), placed_lines(listing));
}

}  // namespace penstock::firewall
