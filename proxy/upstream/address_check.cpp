#include "proxy/upstream/address_check.hpp"

#include <algorithm>

#include "policy/base/address_class.hpp"
#include "policy/decide/decision.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/console_port.hpp"

namespace penstock::upstream {
namespace {

template <class Check>
Result<std::vector<CheckedEndpoint>> keep_passing(std::span<const IpAddress> addresses, Check check) {
  std::vector<CheckedEndpoint> passed;
  std::optional<Error> first_refusal;
  for (const IpAddress& address : addresses) {
    const Result<CheckedEndpoint> checked = check(address);
    if (checked) passed.push_back(*checked);
    if (!checked && !first_refusal) first_refusal = checked.error();
  }
  if (passed.empty()) return first_refusal.value_or(Error{Reason::dns_failed, "the name has no address"});
  return passed;
}

}  // namespace

bool AddressCheck::is_own(const Endpoint& endpoint) const {
  return std::any_of(own_listeners_.begin(), own_listeners_.end(), [&](const Endpoint& listener) {
    if (listener.port != endpoint.port) return false;
    return listener.address.is_unspecified() ? net::is_local(endpoint.address) : listener.address == endpoint.address;
  });
}

Result<CheckedEndpoint> AddressCheck::check(const Target& target, const IpAddress& address) const {
  if (parent_ != nullptr && parent_->resolves(target.authority.host)) {
    return check_service({address, parent_->authority.port}, false);
  }
  const Endpoint endpoint{address, target.authority.port};
  if (is_own(endpoint)) {
    return Error{Reason::address_not_allowed, endpoint.to_string() + " is this proxy itself, which no rule can allow"};
  }
  if (synthetic_ && synthetic_->contains(address)) {
    return Error{Reason::address_not_allowed, address.to_string() + " is in server.dns_range, which no rule can allow"};
  }
  if (Status allowed = policy::check_address(target.requester, target.rule, target.authority.host, endpoint); !allowed)
    return allowed.error();
  return CheckedEndpoint(endpoint);
}

Result<std::vector<CheckedEndpoint>> AddressCheck::check_each(const Target& target,
                                                              std::span<const IpAddress> addresses) const {
  return keep_passing(addresses, [&](const IpAddress& address) -> Result<CheckedEndpoint> {
    // Only for a new connection, since it takes system calls.
    if (address.is_loopback() && is_console_port(target.authority.port)) {
      return Error{Reason::address_not_allowed, "that port is a penstock console's, which no rule can allow"};
    }
    return check(target, address);
  });
}

Result<CheckedEndpoint> AddressCheck::check_service(const Endpoint& endpoint, bool only_loopback) const {
  const IpAddress& address = endpoint.address;
  if (is_own(endpoint)) return Error{Reason::address_not_allowed, endpoint.to_string() + " is this proxy itself"};
  if (classify(address) == AddressClass::forbidden) {
    return Error{Reason::address_not_allowed, address.to_string() + " is an address that is never reachable"};
  }
  if (only_loopback && !address.is_loopback()) {
    return Error{Reason::address_not_allowed, address.to_string() + " is not loopback, so it needs https"};
  }
  return CheckedEndpoint(endpoint);
}

Result<std::vector<CheckedEndpoint>> AddressCheck::check_service(std::span<const IpAddress> addresses,
                                                                 std::uint16_t port, bool only_loopback) const {
  return keep_passing(addresses,
                      [&](const IpAddress& address) { return check_service({address, port}, only_loopback); });
}

}  // namespace penstock::upstream
