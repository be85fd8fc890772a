#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/policy.hpp"

namespace penstock::cli {

/// Names and values, each name once.
using Variables = std::vector<std::pair<std::string, std::string>>;

/// How a sandbox reaches the proxy.
struct ProxyAccess {
  std::string url;  // Empty where the traffic is redirected to a transparent listener.
  bool has_login = false;
};

/// What common clients need to use the proxy and trust `bundle_path`, then the placeholders for the tool's
/// credentials, then the tool's `env`. A later value replaces an earlier one.
Variables sandbox_variables(const policy::Tool& tool, const ProxyAccess& proxy, const std::string& bundle_path);

/// Whether a client would take this variable as an order to use, or go round, some HTTP or SOCKS proxy.
bool is_proxy_variable(std::string_view name);

}  // namespace penstock::cli
