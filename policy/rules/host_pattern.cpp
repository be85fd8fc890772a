#include "policy/rules/host_pattern.hpp"

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

Error refuse(std::string_view text, std::string_view why) {
  return {Reason::bad_configuration, fmt::format("'{}' is not a host pattern: {}", printable(text), why)};
}

bool is_below(std::string_view name, std::string_view parent) {
  return name.size() > parent.size() && name.ends_with(parent) && name[name.size() - parent.size() - 1] == '.';
}

}  // namespace

Result<HostPattern> HostPattern::parse(std::string_view text) {
  if (text == "*") return HostPattern(Kind::any, {}, {});
  if (text.find("://") != std::string_view::npos) return refuse(text, "write the host alone, without a scheme");
  if (const auto slash = text.find('/'); slash != std::string_view::npos) {
    if (!IpAddress::parse(text.substr(0, slash))) return refuse(text, "a path belongs in `paths`");
    auto network = Cidr::parse(text);
    if (!network) return Error{Reason::bad_configuration, network.error().message};
    return HostPattern(Kind::network, {}, *network);
  }
  if (text.starts_with('.')) return refuse(text, fmt::format("for subdomains write \"*{}\"", printable(text)));

  const bool subdomains = text.starts_with("*.");
  const std::string_view rest = text.substr(subdomains ? 2 : 0);
  if (rest.find('*') != std::string_view::npos) {
    return refuse(text, "`*` may only be the whole first label, as in \"*.example.com\"");
  }
  auto host = Host::parse_typed(rest);
  if (!host) {
    if (Authority::parse(rest, std::nullopt)) return refuse(text, "a port belongs in `ports`");
    return Error{Reason::bad_configuration, host.error().message};
  }
  if (!host->address()) return HostPattern(subdomains ? Kind::subdomains : Kind::name, host->text(), {});
  if (subdomains) return refuse(text, "for a range of addresses write a CIDR");
  return HostPattern(Kind::network, {}, *Cidr::parse(host->text()));
}

bool HostPattern::is_wildcard() const {
  if (!network_) return kind_ != Kind::name;
  return static_cast<std::size_t>(network_->prefix_length()) < network_->network().bytes().size() * 8;
}

bool HostPattern::matches(const Host& host) const {
  switch (kind_) {
    case Kind::name:
      return host.text() == name_;
    case Kind::subdomains:
      return !host.address() && is_below(host.text(), name_);
    case Kind::network:
      return host.address() && network_->contains(*host.address());
    case Kind::any:
      break;
  }
  return true;
}

bool HostPattern::covers(const HostPattern& other) const {
  if (kind_ == Kind::any || *this == other) return true;
  if (kind_ == Kind::subdomains) return is_below(other.name_, name_);
  return network_ && other.network_ && network_->prefix_length() <= other.network_->prefix_length() &&
         network_->contains(other.network_->network());
}

std::string HostPattern::to_string() const {
  switch (kind_) {
    case Kind::name:
      return name_;
    case Kind::subdomains:
      return "*." + name_;
    case Kind::network:
      return is_wildcard() ? network_->to_string() : network_->network().to_string();
    case Kind::any:
      break;
  }
  return "*";
}

}  // namespace penstock::policy
