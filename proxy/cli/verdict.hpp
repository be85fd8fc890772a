#pragma once

#include <string>
#include <string_view>

#include "policy/decision.hpp"
#include "policy/url.hpp"

namespace penstock::cli {

/// The decision for a request that a person describes: an upper-case method, and no headers or body.
inline policy::Decision decide_offline(const policy::Tool& tool, std::string_view method, const policy::Url& url) {
  const auto& [host, port] = url.authority;
  const policy::Rule* opaque = policy::find_opaque_rule(tool, host, port);
  const bool is_tunnelled = opaque != nullptr && (url.tls || opaque->mode == policy::Mode::tcp);
  if (method == "CONNECT" || is_tunnelled) return policy::decide_destination(tool, host, port);
  return policy::decide(tool, {host, port, url.tls, url.judged_method(method), url.path});
}

/// As a policy's tests and the audit log spell it.
inline std::string_view verdict_word(bool allowed) { return allowed ? "allow" : "deny"; }

}  // namespace penstock::cli
