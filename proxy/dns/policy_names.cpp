#include "proxy/dns/policy_names.hpp"

#include <algorithm>

namespace penstock::dns {

using policy::HostPattern;

std::vector<Host> names_to_pin(const policy::Policy& policy) {
  std::vector<Host> names;
  for (const policy::Tool& tool : policy.tools) {
    for (const policy::Rule& rule : tool.allow) {
      if (!rule.is_opaque() || rule.host.kind() != HostPattern::Kind::name) continue;
      if (Result<Host> name = Host::parse(rule.host.name())) names.push_back(std::move(*name));
    }
  }
  return names;
}

bool is_search_miss(const policy::Policy& policy, const Host& name, std::span<const policy::Tool* const> amended) {
  const std::string& text = name.text();
  if (!(text.ends_with(".cluster.local") || text.ends_with(".internal")) || std::ranges::count(text, '.') < 3)
    return false;
  const auto reaches = [&](const policy::Rule& rule) {
    return rule.host.matches(name) && (rule.host.kind() != HostPattern::Kind::any || !rule.addresses.empty());
  };
  const auto may_reach = [&](const policy::Tool& tool) { return std::ranges::any_of(tool.allow, reaches); };
  return std::ranges::none_of(policy.tools, may_reach) &&
         std::ranges::none_of(amended, [&](const policy::Tool* tool) { return may_reach(*tool); });
}

}  // namespace penstock::dns
