#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"
#include "policy/decide/requester.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::policy {

struct Decision {
  /// Points into the tool. The rule that decided; null when no rule matches or the request is malformed.
  const Rule* rule = nullptr;
  /// Its message may quote the path, so mask it before it is shown or logged.
  std::optional<Error> refusal;
  /// The allow rule, as YAML, that would lift the refusal; the message has it too. Empty if none would.
  std::string suggestion;
  /// The refusal that `enforce: false` set aside. `rule` is then a stand-in with no id, credential or limits.
  std::optional<Error> waived;

  bool allowed() const { return !refusal; }
  /// Refused only for want of an allow rule, which could be written.
  bool lacks_a_rule() const { return refusal && !suggestion.empty(); }
};

/// Any matching deny rule wins, and so do the ceiling and a grant's scope; otherwise the first matching allow rule
/// decides. Allocates nothing when it allows a plain path: one with no escape, parameter, backslash or empty segment.
///
/// One rule must allow the method and all its overrides, so that none borrows another rule's credential. A rule does
/// not match a host that its credential's `hosts` leaves out. Opaque rules match no request.
Decision decide(const Requester& who, const Query& query);

/// The rule that makes connections to this destination opaque, or null. The most specific host sets the mode, and the
/// first rule of that mode is the one. Deny rules play no part.
const Rule* find_opaque_rule(const Tool& tool, const Host& host, std::uint16_t port);

/// For a CONNECT. With an opaque rule, this is the whole decision. Otherwise it says whether any request to this
/// destination could be allowed, and each request inside still needs `decide`.
Decision decide_destination(const Requester& who, const Host& host, std::uint16_t port);

/// `decide`, or for a query with no method, which stands for a raw connection, `decide_destination`.
Decision decide_either(const Requester& who, const Query& query);

/// Whether a deny rule refuses any request to this destination, which a tunnel would hide from it.
bool has_deny_rule(const Tool& tool, const Host& host, std::uint16_t port);

/// Whether the ceiling and the grant's scope allow all that a tunnel to this destination could carry.
bool may_tunnel(const Requester& who, const Host& host, std::uint16_t port);

/// `time_not_allowed` unless this allow rule applies now.
Status check_hours(const Requester& who, const Rule& rule);

/// Whether a request that `rule` allowed may be sent to this address and port: `address_not_allowed` or
/// `denied_by_rule` if not. Deny rules with methods or paths are not held against a resolved address.
Status check_address(const Requester& who, const Rule& rule, const Host& host, const Endpoint& upstream);

/// Whether the rule opens this non-public address, by its `addresses` or its `host`.
bool reaches(const Rule& rule, const IpAddress& non_public);

}  // namespace penstock::policy
