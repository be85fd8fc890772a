#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock {

/// An IPv4 or IPv6 address. An IPv4-mapped IPv6 address is the IPv4 address.
class IpAddress {
 public:
  /// 0.0.0.0
  IpAddress() = default;

  /// Dotted decimal without leading zeros, or IPv6 without brackets or a zone.
  static std::optional<IpAddress> parse(std::string_view text);
  static IpAddress from_v4(std::span<const std::uint8_t, 4> bytes);
  static IpAddress from_v6(std::span<const std::uint8_t, 16> bytes);

  bool is_v4() const { return is_v4_; }
  bool is_loopback() const;
  bool is_unspecified() const;
  /// 4 or 16 bytes, in network order.
  std::span<const std::uint8_t> bytes() const { return {bytes_.data(), is_v4_ ? 4U : 16U}; }
  std::string to_string() const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  bool is_v4_ = true;
  std::array<std::uint8_t, 16> bytes_{};
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  /// "127.0.0.1:3128" or "[::1]:3128". Port 0 is accepted.
  static Result<Endpoint> parse(std::string_view text);
  std::string to_string() const;

  auto operator<=>(const Endpoint&) const = default;
};

class Cidr {
 public:
  /// "10.0.0.0/8", or one address.
  static Result<Cidr> parse(std::string_view text);

  bool contains(const IpAddress& address) const;
  const IpAddress& network() const { return network_; }
  int prefix_length() const { return prefix_length_; }
  std::string to_string() const;

  auto operator<=>(const Cidr&) const = default;

 private:
  Cidr(IpAddress network, int prefix_length) : network_(network), prefix_length_(prefix_length) {}

  IpAddress network_;
  int prefix_length_;
};

}  // namespace penstock
