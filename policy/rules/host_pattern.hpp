#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

namespace penstock::policy {

/// The hosts that a rule is about.
class HostPattern {
 public:
  enum class Kind {
    name,        // example.com
    subdomains,  // *.example.com: any depth, but not example.com
    network,     // An address or a CIDR.
    any,         // *
  };

  /// As a person types it: any letter case, international names, IPv6 with or without brackets. No port or path.
  static Result<HostPattern> parse(std::string_view text);

  Kind kind() const { return kind_; }
  /// The canonical name, without "*.". Empty for the other kinds.
  const std::string& name() const { return name_; }
  const std::optional<Cidr>& network() const { return network_; }
  /// Stands for more than one host.
  bool is_wildcard() const;

  bool matches(const Host& host) const;
  /// Matches every host that `other` does.
  bool covers(const HostPattern& other) const;
  std::string to_string() const;

  bool operator==(const HostPattern&) const = default;

 private:
  HostPattern(Kind kind, std::string name, std::optional<Cidr> network)
      : kind_(kind), name_(std::move(name)), network_(network) {}

  Kind kind_;
  std::string name_;
  std::optional<Cidr> network_;
};

}  // namespace penstock::policy
