#include "proxy/upstream/address_check.hpp"

#include <algorithm>

#include "policy/decision.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::upstream {

bool AddressCheck::is_own(const Endpoint& endpoint) const {
  return std::any_of(own_listeners_.begin(), own_listeners_.end(), [&](const Endpoint& listener) {
    if (listener.port != endpoint.port) return false;
    return listener.address.is_unspecified() ? net::is_local(endpoint.address) : listener.address == endpoint.address;
  });
}

Result<CheckedEndpoint> AddressCheck::check(const Target& target, const IpAddress& address) const {
  const Endpoint endpoint{address, target.authority.port};
  if (is_own(endpoint)) {
    return Error{Reason::address_not_allowed, endpoint.to_string() + " is this proxy itself, which no rule can allow"};
  }
  if (Status allowed = policy::check_address(target.tool, target.rule, endpoint); !allowed) return allowed.error();
  return CheckedEndpoint(endpoint);
}

Result<std::vector<CheckedEndpoint>> AddressCheck::check_each(const Target& target,
                                                              std::span<const IpAddress> addresses) const {
  std::vector<CheckedEndpoint> passed;
  std::optional<Error> first_refusal;
  for (const IpAddress& address : addresses) {
    const Result<CheckedEndpoint> checked = check(target, address);
    if (checked) passed.push_back(*checked);
    if (!checked && !first_refusal) first_refusal = checked.error();
  }
  if (passed.empty()) return first_refusal.value_or(Error{Reason::dns_failed, "the name has no address"});
  return passed;
}

}  // namespace penstock::upstream
