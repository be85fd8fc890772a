#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"

namespace penstock {

/// A valid DNS name or an IP address, in canonical form: lower-case ASCII, no trailing dot, no brackets.
class Host {
 public:
  explicit Host(const IpAddress& address);

  /// A host as a peer sends it: ASCII only; IPv6 with or without brackets. Other spellings of an IPv4 address, such
  /// as 0x7f.1, are not hosts.
  static Result<Host> parse(std::string_view text);
  /// A host as a person types it: an international name becomes its A-labels.
  static Result<Host> parse_typed(std::string_view text);

  const std::string& text() const { return text_; }
  /// Set when the host is an address.
  const std::optional<IpAddress>& address() const { return address_; }
  /// As in a URL: an IPv6 address has brackets.
  std::string bracketed() const;

  bool operator==(const Host& other) const { return text_ == other.text_; }

 private:
  explicit Host(std::string name) : text_(std::move(name)) {}

  std::string text_;
  std::optional<IpAddress> address_;
};

struct Authority {
  Host host;
  std::uint16_t port;

  /// HOST[:PORT] from a peer, with no user information. Without a default, the port is required.
  static Result<Authority> parse(std::string_view text, std::optional<std::uint16_t> default_port);
  /// HOST:PORT
  std::string to_string() const;

  bool operator==(const Authority&) const = default;
};

}  // namespace penstock
