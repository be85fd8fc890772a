#pragma once

#include <string>
#include <string_view>

#include "policy/decision.hpp"
#include "policy/url.hpp"

namespace penstock::cli {

/// The decision for a request that a person describes: an upper-case method, and no headers or body.
inline policy::Decision decide_offline(const policy::Tool& tool, std::string_view method, const policy::Url& url) {
  const auto& [host, port] = url.authority;
  if (method == "CONNECT") return policy::decide_destination(tool, host, port);
  return policy::decide(tool, {host, port, url.tls, method, url.path});
}

/// As a policy's tests and the audit log spell it.
inline std::string_view verdict_word(bool allowed) { return allowed ? "allow" : "deny"; }

}  // namespace penstock::cli
