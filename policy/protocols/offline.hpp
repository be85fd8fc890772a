#pragma once

#include <string_view>

#include "policy/decide/decision.hpp"
#include "policy/rules/url.hpp"

namespace penstock::policy {

/// A request that a person describes. It has no headers.
struct Described {
  std::string_view method;  // In upper case. CONNECT stands for a tunnel.
  const Url& url;
  bool has_body = false;
  std::string_view protocol;  // As in Expectation.
  std::string_view name;
};

/// What the proxy would decide, as far as that can be told with no lookup and no body.
Decision decide_offline(const Requester& who, const Described& request);

/// As a policy's tests and the audit log spell it.
inline std::string_view verdict_word(bool allowed) { return allowed ? "allow" : "deny"; }

}  // namespace penstock::policy
