#include "policy/base/host.hpp"

#include <algorithm>
#include <memory>

#include <fmt/format.h>
#include <idn2.h>

#include "policy/base/text.hpp"

namespace penstock {
namespace {

constexpr std::size_t max_name_size = 253;
constexpr std::size_t max_label_size = 63;

// The text is quoted whole or not at all: half of a secret would get past the mask.
Error invalid(std::string_view text, std::string_view fault) {
  constexpr std::size_t max_quoted_size = 300;
  const auto subject = text.size() > max_quoted_size ? "the host" : fmt::format("the host \"{}\"", printable(text));
  return {Reason::bad_request, fmt::format("{} {}", subject, fault)};
}

// Resolvers and URL parsers read a name that ends in such a label as an IPv4 address.
bool is_number(std::string_view label) {
  if (label.starts_with("0x")) return label.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
  return std::ranges::all_of(label, is_digit);
}

// Empty for a valid lower-case name.
std::string_view fault_of(std::string_view name) {
  if (name.empty()) return "is empty";
  if (name.size() > max_name_size) return "is longer than 253 characters";
  std::size_t label_size = 0;
  for (const char c : name) {
    if (c == '.') {
      if (label_size == 0) return "has an empty label";
      label_size = 0;
    } else if (!is_letter(c) && !is_digit(c) && c != '-' && c != '_') {
      return "may hold only letters, digits, '-', '_' and '.'";
    } else if (++label_size > max_label_size) {
      return "has a label longer than 63 characters";
    }
  }
  if (label_size == 0) return "has an empty label";
  if (is_number(name.substr(name.size() - label_size))) {
    return "ends in a number, but is not an IPv4 address in plain dotted decimal";
  }
  return {};
}

}  // namespace

Host::Host(const IpAddress& address) : text_(address.to_string()), address_(address) {}

Result<Host> Host::parse(std::string_view text) {
  if (text.find(':') != std::string_view::npos) {
    const bool has_brackets = text.starts_with('[') && text.ends_with(']');
    if (const auto address = IpAddress::parse(has_brackets ? text.substr(1, text.size() - 2) : text)) {
      return Host(*address);
    }
    return invalid(text, "holds a ':', but is not an IPv6 address");
  }
  if (!text.empty() && is_digit(text.back())) {
    if (const auto address = IpAddress::parse(text)) return Host(*address);
  }
  std::string name = lower_case(text.ends_with('.') ? text.substr(0, text.size() - 1) : text);
  if (const auto fault = fault_of(name); !fault.empty()) return invalid(text, fault);
  return Host(std::move(name));
}

Result<Host> Host::parse_typed(std::string_view text) {
  if (std::ranges::all_of(text, is_ascii) || text.find('\0') != std::string_view::npos) return parse(text);

  char* converted = nullptr;
  const int outcome = ::idn2_to_ascii_8z(std::string(text).c_str(), &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, decltype(&::idn2_free)> owner(converted, &::idn2_free);
  if (outcome != IDN2_OK) {
    return invalid(text, fmt::format("is not a valid international name: {}", ::idn2_strerror(outcome)));
  }
  return parse(converted);
}

std::string Host::bracketed() const { return address_ && !address_->is_v4() ? '[' + text_ + ']' : text_; }

Result<Authority> Authority::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  // Never quoted, since it may hold a password.
  if (text.find('@') != std::string_view::npos) return Error{Reason::bad_request, "a host may not carry a user name"};

  const auto colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  const auto port_text = colon == std::string_view::npos ? std::string_view() : text.substr(colon + 1);
  if (port_text.find(':') != std::string_view::npos) {
    return invalid(text, "has more than one ':'; an IPv6 address needs brackets");
  }
  const auto host_text = text.substr(0, colon);
  auto host = Host::parse(host_text);
  if (!host) return host.error();

  // RFC 3986 3.2.3: an empty port is the default one.
  if (port_text.empty() && !default_port) return invalid(text, "needs a port");
  const std::uint64_t port = port_text.empty() ? *default_port : parse_unsigned(port_text).value_or(0);
  if (port == 0 || port > UINT16_MAX) return invalid(text, "needs a port from 1 to 65535");
  return Authority{std::move(*host), static_cast<std::uint16_t>(port)};
}

std::string Authority::to_string() const { return host.bracketed() + ':' + std::to_string(port); }

}  // namespace penstock
