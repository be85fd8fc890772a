#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "policy/host_pattern.hpp"
#include "policy/location.hpp"
#include "policy/secret_ref.hpp"

namespace penstock::policy {

/// What a sandbox finds in the variable that holds a credential outside it.
inline constexpr std::string_view credential_placeholder = "penstock-placeholder";

/// Where in a request a credential goes.
struct Injection {
  enum class Kind { bearer, header, basic, query };

  Kind kind = Kind::bearer;
  std::string name;                 // The header field, the Basic user or the query parameter.
  std::string format = "{secret}";  // The header field's value.
};

struct Credential {
  std::string name;
  Location location;
  SecretRef source;
  Injection inject;
  bool plaintext = false;          // May be sent without TLS.
  std::vector<HostPattern> hosts;  // If not empty, the only hosts that may receive it.

  bool may_reach(const Host& host) const {
    return hosts.empty() || std::ranges::any_of(hosts, [&](const HostPattern& each) { return each.matches(host); });
  }
};

}  // namespace penstock::policy
