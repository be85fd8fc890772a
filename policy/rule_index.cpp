#include "policy/rule_index.hpp"

#include <algorithm>
#include <array>

namespace penstock::policy {
namespace {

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
  for (std::uint32_t position = 0; position < rules.size(); ++position) {
    const HostPattern& host = rules[position].host;
    switch (host.kind()) {
      case HostPattern::Kind::name:
        names_[host.name()].push_back(position);
        break;
      case HostPattern::Kind::subdomains:
        subdomains_[host.name()].push_back(position);
        break;
      case HostPattern::Kind::network: {
        KeyBuffer buffer;
        const int length = host.network()->prefix_length();
        networks_[length][std::string(network_key(host.network()->network(), length, buffer))].push_back(position);
        break;
      }
      case HostPattern::Kind::any:
        any_.push_back(position);
        break;
    }
  }
}

RuleIndex::Positions RuleIndex::find(const Table& table, std::string_view key) {
  const auto found = table.find(key);
  return found == table.end() ? Positions() : Positions(found->second);
}

RuleIndex::Positions RuleIndex::find(const Table& networks, const IpAddress& address, int prefix_length) {
  KeyBuffer buffer;
  return find(networks, network_key(address, prefix_length, buffer));
}

}  // namespace penstock::policy
