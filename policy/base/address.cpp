#include "policy/base/address.hpp"

#include <algorithm>
#include <charconv>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock {
namespace {

constexpr std::array<std::uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr int mapped_prefix_bits = 96;

IpAddress first_address_of(const IpAddress& address, int prefix_length) {
  std::array<std::uint8_t, 16> bytes{};
  std::size_t index = 0;
  for (int bits = prefix_length; bits > 0; bits -= 8, ++index) {
    bytes[index] = static_cast<std::uint8_t>(address.bytes()[index] & (0xff00 >> std::min(bits, 8)));
  }
  return address.is_v4() ? IpAddress::from_v4(std::span(bytes).first<4>()) : IpAddress::from_v6(bytes);
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::ranges::copy(text, terminated.begin());

  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::array<std::uint8_t, 16> bytes{};
  if (::inet_pton(is_v6 ? AF_INET6 : AF_INET, terminated.data(), bytes.data()) != 1) return std::nullopt;
  return is_v6 ? from_v6(bytes) : from_v4(std::span(bytes).first<4>());
}

IpAddress IpAddress::from_v4(std::span<const std::uint8_t, 4> bytes) {
  IpAddress address;
  std::ranges::copy(bytes, address.bytes_.begin());
  return address;
}

IpAddress IpAddress::from_v6(std::span<const std::uint8_t, 16> bytes) {
  if (std::ranges::equal(bytes.first<12>(), mapped_prefix)) return from_v4(bytes.last<4>());
  IpAddress address;
  address.is_v4_ = false;
  std::ranges::copy(bytes, address.bytes_.begin());
  return address;
}

bool IpAddress::is_loopback() const {
  constexpr std::array<std::uint8_t, 16> v6_loopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return is_v4_ ? bytes_[0] == 127 : bytes_ == v6_loopback;
}

bool IpAddress::is_unspecified() const { return bytes_ == std::array<std::uint8_t, 16>{}; }

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_v4_) return ::inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());

  // inet_ntop goes through sprintf, which is too slow for something that every audit record holds.
  char* end = text.data();
  for (const std::uint8_t byte : bytes()) {
    end = std::to_chars(end, end + 3, byte).ptr;
    *end++ = '.';
  }
  return {text.data(), end - 1};
}

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const auto colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    auto host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    const auto address = IpAddress::parse(host);
    const auto port = parse_unsigned(text.substr(colon + 1));
    if (address && port && bracketed == (host.find(':') != std::string_view::npos)) {
      if (*port <= UINT16_MAX) return Endpoint{*address, static_cast<std::uint16_t>(*port)};
      return Error{Reason::bad_configuration, fmt::format("the port in \"{}\" is above 65535", text)};
    }
  }
  return Error{Reason::bad_configuration,
               fmt::format(R"("{}" is not an IP address and a port; write it as "127.0.0.1:3128" or "[::1]:3128")",
                           printable(text))};
}

std::string Endpoint::to_string() const {
  return (address.is_v4() ? address.to_string() + ':' : '[' + address.to_string() + "]:") + std::to_string(port);
}

Result<Cidr> Cidr::parse(std::string_view text) {
  const auto slash = text.find('/');
  const auto address_text = text.substr(0, slash);
  const auto address = IpAddress::parse(address_text);
  if (!address) {
    return Error{Reason::bad_configuration,
                 fmt::format("\"{}\" is not an IP address or a range such as 10.0.0.0/8 or fd00::/8", printable(text))};
  }
  const int width = address->is_v4() ? 32 : 128;
  if (slash == std::string_view::npos) return Cidr(*address, width);

  const bool mapped = address->is_v4() && address_text.find(':') != std::string_view::npos;
  const unsigned shortest = mapped ? mapped_prefix_bits : 0;
  const auto written = parse_unsigned(text.substr(slash + 1));
  if (!written || *written < shortest || *written > shortest + width) {
    return Error{Reason::bad_configuration, fmt::format("the prefix length in \"{}\" must be a number from {} to {}",
                                                        printable(text), shortest, shortest + width)};
  }
  const auto length = static_cast<int>(*written - shortest);
  const Cidr range(first_address_of(*address, length), length);
  if (range.network() != *address) {
    return Error{Reason::bad_configuration,
                 fmt::format("\"{}\" has bits set after its prefix; write {} for the range, or {} for the one address",
                             text, range.to_string(), address->to_string())};
  }
  return range;
}

bool Cidr::contains(const IpAddress& address) const {
  if (address.is_v4() != network_.is_v4()) return false;
  std::size_t index = 0;
  for (int bits = prefix_length_; bits > 0; bits -= 8, ++index) {
    if ((address.bytes()[index] ^ network_.bytes()[index]) >> std::max(8 - bits, 0) != 0) return false;
  }
  return true;
}

std::string Cidr::to_string() const { return network_.to_string() + '/' + std::to_string(prefix_length_); }

}  // namespace penstock
