#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/firewall/text.hpp"

namespace penstock::firewall {
namespace {

constexpr std::string_view our_prefix = "PENSTOCK-";
// Each table is a transaction of its own, so those that shut come first.
constexpr std::array<std::string_view, 4> tables{"mangle", "filter", "raw", "nat"};

std::string chain_of(const Hook& hook) { return std::string(our_prefix) + upper_case(hook.name); }

std::string spell_condition(Condition condition, std::uint32_t uid) {
  switch (condition) {
    case Condition::none:
    case Condition::over_loopback:
      return "";
    case Condition::from_proxy:
      return fmt::format(" -m owner --uid-owner {}", uid);
    case Condition::from_other:
      return " -m owner --socket-exists";
    case Condition::marked:
      return fmt::format(" -m connmark --mark {0:#x}/{0:#x}", proxy_mark);
    case Condition::to_this_host:
      return " -m addrtype --dst-type LOCAL";
    case Condition::forged_source:
      return " -m rpfilter --invert";
  }
  return "";
}

std::string spell_action(const Rule& rule, Family family) {
  switch (rule.action) {
    case Action::pass:
      return "RETURN";
    case Action::drop:
      return "DROP";
    case Action::mark:
      return fmt::format("CONNMARK --set-xmark {0:#x}/{0:#x}", proxy_mark);
    case Action::reject:
      return fmt::format("REJECT --reject-with {}-port-unreachable", family == Family::v4 ? "icmp" : "icmp6");
    case Action::divert:
      if (rule.target.address.is_unspecified()) return fmt::format("REDIRECT --to-ports {}", rule.target.port);
      return "DNAT --to-destination " + rule.target.to_string();
  }
  return "DROP";
}

std::string spell_interface(std::string name) {
  std::ranges::replace(name, '*', '+');
  return name;
}

std::string spell(const Rule& rule, Family family, std::uint32_t uid) {
  std::string text;
  if (rule.source) text += fmt::format(" -s {}/{}", rule.source->network().to_string(), rule.source->prefix_length());
  if (rule.destination) {
    text += fmt::format(" -d {}/{}", rule.destination->to_string(), 8 * rule.destination->bytes().size());
  }
  if (!rule.in.empty()) text += " -i " + spell_interface(rule.in);
  if (!rule.out.empty()) text += " -o " + spell_interface(rule.out);
  if (rule.condition == Condition::over_loopback) text += " -o lo";
  if (rule.protocol != Protocol::any) text += fmt::format(" -p {}", name_of(rule.protocol));
  if (rule.protocol == Protocol::icmp6) {
    text += fmt::format(" -m icmp6 --icmpv6-type {}", rule.port);
  } else if (rule.port != 0) {
    text += fmt::format(" -m {} --dport {}", name_of(rule.protocol), rule.port);
  }
  return text + spell_condition(rule.condition, uid) + " -j " + spell_action(rule, family);
}

Lines spell_chain(const Chain& chain, Family family, std::uint32_t uid) {
  Lines lines;
  for (const Rule& rule : chain.rules) {
    if (rule.family != Family::both && rule.family != family) continue;
    lines.push_back("-A " + chain_of(chain.hook) + spell(rule, family, uid));
  }
  return lines;
}

/// One table of `iptables-save`.
struct SavedTable {
  Lines our_chains;
  Lines our_rules;
  Lines jumps;  // From others' chains to ours.
  Lines all;
};

SavedTable find_table(std::string_view saved, std::string_view table) {
  SavedTable found;
  bool inside = false;
  for (const std::string& line : lines_of(saved)) {
    if (line.front() == '*') inside = line.substr(1) == table;
    if (!inside) continue;
    found.all.push_back(line);
    const std::size_t last_word = line.rfind(' ') + 1;
    if (line.starts_with(fmt::format(":{}", our_prefix))) {
      found.our_chains.push_back(line.substr(1, line.find(' ') - 1));
    } else if (line.starts_with(fmt::format("-A {}", our_prefix))) {
      found.our_rules.push_back(line);
    } else if (line.starts_with("-A ") && line.substr(last_word - 3).starts_with(fmt::format("-j {}", our_prefix))) {
      found.jumps.push_back(line);
    }
  }
  return found;
}

/// No ruleset has two chains in one table.
const Chain* find_chain(const Ruleset& ruleset, std::string_view table) {
  const auto found = std::ranges::find(ruleset.chains, table, [](const Chain& chain) { return chain.hook.table; });
  return found == ruleset.chains.end() ? nullptr : &*found;
}

}  // namespace

std::string iptables_script(const Ruleset& ruleset, Family family, std::string_view saved) {
  std::string script;
  for (const std::string_view table : tables) {
    const Chain* chain = find_chain(ruleset, table);
    SavedTable old = find_table(saved, table);
    if (chain == nullptr && old.our_chains.empty()) continue;

    // Declaring a chain makes it, or empties it.
    script += fmt::format("*{}\n", table);
    if (chain != nullptr) {
      std::erase(old.our_chains, chain_of(chain->hook));
      script += fmt::format(":{} - [0:0]\n", chain_of(chain->hook));
    }
    for (const std::string& stale : old.our_chains) script += fmt::format(":{} - [0:0]\n", stale);
    for (const std::string& jump : old.jumps) script += fmt::format("-D{}\n", jump.substr(2));
    for (const std::string& stale : old.our_chains) script += fmt::format("-X {}\n", stale);
    if (chain != nullptr) {
      for (const std::string& line : spell_chain(*chain, family, ruleset.proxy_uid)) script += line + '\n';
      script += fmt::format("-I {} 1 -j {}\n", upper_case(chain->hook.name), chain_of(chain->hook));
    }
    script += "COMMIT\n";
  }
  return script;
}

Lines iptables_differences(const Ruleset& ruleset, Family family, std::string_view saved) {
  Lines report;
  for (const std::string_view table : tables) {
    const SavedTable found = find_table(saved, table);
    const Chain* chain = find_chain(ruleset, table);
    Lines differences =
        compare(chain != nullptr ? spell_chain(*chain, family, ruleset.proxy_uid) : Lines(), found.our_rules);
    if (chain != nullptr) {
      const std::string start = fmt::format("-A {} ", upper_case(chain->hook.name));
      const std::string jump = start + "-j " + chain_of(chain->hook);
      const auto first = std::ranges::find_if(found.all, [&](const auto& line) { return line.starts_with(start); });
      if (std::ranges::count(found.jumps, jump) == 0) {
        differences.push_back("missing: " + jump);
      } else if (*first != jump) {
        differences.push_back("ahead of ours: " + printable(*first));
      }
    }
    for (const std::string& difference : differences) {
      report.push_back(fmt::format("{} {}: {}", family == Family::v4 ? "IPv4" : "IPv6", table, difference));
    }
  }
  return report;
}

}  // namespace penstock::firewall
