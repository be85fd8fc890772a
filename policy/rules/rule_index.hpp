#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/rules/paths/path_index.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy {

/// Finds the rules for a host in time that depends on the host's length, not on how many other hosts have rules.
/// Holds positions, not pointers, so it may be moved or copied with its rules.
class RuleIndex {
 public:
  /// The positions of the rules that share one host pattern, ascending.
  using Positions = std::span<const std::uint32_t>;

  RuleIndex() = default;
  explicit RuleIndex(const std::vector<Rule>& rules);

  /// Calls `visit(Positions)` for each pattern that matches the host, and allocates nothing. Of rules that are alike in
  /// ports, methods, mode, addresses, credential and `when`, it may visit only the first with paths and the first
  /// without.
  template <class Visit>
  void for_kinds(const Host& host, Visit visit) const {
    for_groups(host, [&](const Group& group) { visit(group.kinds()); });
  }

  /// Visits what `for_kinds` does, and every rule that may match the path. A rule may come more than once.
  template <class Visit>
  void for_request(const Host& host, const PathReadings& path, Visit visit) const {
    for_groups(host, [&](const Group& group) {
      visit(group.kinds());
      if (group.paths) group.paths->for_path(path, visit);
    });
  }

  /// As `for_kinds`, for the address and CIDR patterns alone.
  template <class Visit>
  void for_address(const IpAddress& address, Visit visit) const {
    for_networks(address, [&](const Group& group) { visit(group.kinds()); });
  }

  /// Visits every rule of a superset of the patterns that cover `pattern`.
  template <class Visit>
  void for_pattern(const HostPattern& pattern, Visit visit) const {
    const auto visit_all = [&](const Group& group) { visit(Positions(group.all)); };
    if (pattern.network()) for_networks(pattern.network()->network(), visit_all);
    visit_all(find(pattern.kind() == HostPattern::Kind::name ? names_ : subdomains_, pattern.name()));
    for_parents(pattern.name(), visit_all);
    visit_all(any_);
  }

 private:
  /// The rules of one host pattern.
  struct Group {
    std::vector<std::uint32_t> all;
    std::shared_ptr<const PathIndex> paths;  // Null while trying them all is quicker.

    Positions kinds() const { return paths ? paths->kinds() : Positions(all); }
  };
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>{}(key); }
  };
  using Table = std::unordered_map<std::string, Group, Hash, std::equal_to<>>;

  Group& group_of(const HostPattern& host);
  static const Group& find(const Table& table, std::string_view key);
  static const Group& find(const Table& networks, const IpAddress& address, int prefix_length);

  template <class Visit>
  void for_groups(const Host& host, Visit visit) const {
    if (host.address()) {
      for_networks(*host.address(), visit);
    } else {
      visit(find(names_, host.text()));
      for_parents(host.text(), visit);
    }
    visit(any_);
  }

  template <class Visit>
  void for_networks(const IpAddress& address, Visit visit) const {
    for (const auto& [length, networks] : networks_) visit(find(networks, address, length));
  }

  template <class Visit>
  void for_parents(std::string_view name, Visit visit) const {
    if (subdomains_.empty()) return;
    for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
      visit(find(subdomains_, name.substr(dot + 1)));
    }
  }

  Table names_;
  Table subdomains_;
  std::map<int, Table> networks_;  // By prefix length, then by the network's bytes.
  Group any_;
};

}  // namespace penstock::policy
