#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/rule.hpp"

namespace penstock::policy {

/// Finds the rules for a host in time that depends on the host's length, not on how many other hosts have rules.
/// Holds positions, not pointers, so it may be moved or copied with its rules.
class RuleIndex {
 public:
  /// The positions of the rules that share one host pattern, ascending.
  using Positions = std::span<const std::uint32_t>;

  RuleIndex() = default;
  explicit RuleIndex(const std::vector<Rule>& rules);

  /// Calls `visit(Positions)` for each pattern that matches the host. Allocates nothing.
  template <class Visit>
  void for_host(const Host& host, Visit visit) const {
    if (host.address()) {
      for_address(*host.address(), visit);
    } else {
      visit(find(names_, host.text()));
      for_parents(host.text(), visit);
    }
    visit(Positions(any_));
  }

  /// The same for the address and CIDR patterns alone.
  template <class Visit>
  void for_address(const IpAddress& address, Visit visit) const {
    for (const auto& [length, networks] : networks_) visit(find(networks, address, length));
  }

  /// The same for a superset of the patterns that cover `pattern`.
  template <class Visit>
  void for_pattern(const HostPattern& pattern, Visit visit) const {
    if (pattern.network()) for_address(pattern.network()->network(), visit);
    visit(find(pattern.kind() == HostPattern::Kind::name ? names_ : subdomains_, pattern.name()));
    for_parents(pattern.name(), visit);
    visit(Positions(any_));
  }

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>{}(key); }
  };
  using Table = std::unordered_map<std::string, std::vector<std::uint32_t>, Hash, std::equal_to<>>;

  static Positions find(const Table& table, std::string_view key);
  static Positions find(const Table& networks, const IpAddress& address, int prefix_length);

  template <class Visit>
  void for_parents(std::string_view name, Visit& visit) const {
    if (subdomains_.empty()) return;
    for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
      visit(find(subdomains_, name.substr(dot + 1)));
    }
  }

  Table names_;
  Table subdomains_;
  std::map<int, Table> networks_;  // By prefix length, then by the network's bytes.
  std::vector<std::uint32_t> any_;
};

}  // namespace penstock::policy
