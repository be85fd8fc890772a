#pragma once

#include <map>
#include <vector>

#include "policy/decide/decision.hpp"
#include "policy/decide/requester.hpp"

namespace penstock::policy {

/// The rules that bind one request, whichever rule allowed it, by the key that makes them bind. Each list is in the
/// policy's order, with the ceiling's and the grant's rules last.
struct Bindings {
  std::map<std::size_t, std::vector<const Rule*>> protocols;  // By position in the registry.
  std::vector<const Rule*> approval;
};

/// For a query that `decide` has allowed. Costs one comparison if the tool has no binding rule.
///
/// A scope is matched as a deny rule's is, and more widely still where a server is likely to see no difference: slashes
/// at the end of the path do not count, and ports 80 and 443 stand for each other. `methods` and `when` narrow only
/// `approval`, since an operation is the same by whatever method it comes.
Bindings bindings_for(const Requester& who, const Query& query);

/// Whether this rule, if it is a binding one, binds requests to the port.
bool binds_port(const Rule& rule, std::uint16_t port);

bool has_binding_rule(const Tool& tool, const Host& host, std::uint16_t port);

/// Whether a deny rule, a binding rule or the bounds need to see the requests that a tunnel to here would hide.
bool needs_inspection(const Requester& who, const Host& host, std::uint16_t port);

}  // namespace penstock::policy
