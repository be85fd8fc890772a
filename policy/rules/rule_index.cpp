#include "policy/rules/rule_index.hpp"

#include <algorithm>
#include <array>

namespace penstock::policy {
namespace {

constexpr std::size_t most_tried_in_turn = 16;

using KeyBuffer = std::array<char, 16>;

/// The address with its host bits cleared. The length tells IPv4 from IPv6.
std::string_view network_key(const IpAddress& address, int prefix_length, KeyBuffer& buffer) {
  const auto bytes = address.bytes();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const int kept = std::clamp(prefix_length - static_cast<int>(i) * 8, 0, 8);
    buffer[i] = static_cast<char>(bytes[i] & (0xff00U >> kept));
  }
  return {buffer.data(), bytes.size()};
}

}  // namespace

RuleIndex::RuleIndex(const std::vector<Rule>& rules) {
  std::vector<Group*> large;
  for (std::uint32_t position = 0; position < rules.size(); ++position) {
    Group& group = group_of(rules[position].host);
    if (group.all.size() == most_tried_in_turn) large.push_back(&group);
    group.all.push_back(position);
  }
  for (Group* group : large) group->paths = std::make_shared<const PathIndex>(rules, group->all);
}

RuleIndex::Group& RuleIndex::group_of(const HostPattern& host) {
  switch (host.kind()) {
    case HostPattern::Kind::name:
      return names_[host.name()];
    case HostPattern::Kind::subdomains:
      return subdomains_[host.name()];
    case HostPattern::Kind::network: {
      KeyBuffer buffer;
      const int length = host.network()->prefix_length();
      return networks_[length][std::string(network_key(host.network()->network(), length, buffer))];
    }
    case HostPattern::Kind::any:
      break;
  }
  return any_;
}

const RuleIndex::Group& RuleIndex::find(const Table& table, std::string_view key) {
  static const Group none;
  const auto found = table.find(key);
  return found == table.end() ? none : found->second;
}

const RuleIndex::Group& RuleIndex::find(const Table& networks, const IpAddress& address, int prefix_length) {
  KeyBuffer buffer;
  return find(networks, network_key(address, prefix_length, buffer));
}

}  // namespace penstock::policy
