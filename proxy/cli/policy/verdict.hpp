#pragma once

#include <string>
#include <string_view>

#include "policy/decide/binding.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/rules/url.hpp"

namespace penstock::cli {

/// The decision for a request that a person describes: an upper-case method, and no headers or body.
inline policy::Decision decide_offline(const policy::Tool& tool, std::string_view method, const policy::Url& url) {
  const auto& [host, port] = url.authority;
  const policy::Rule* opaque = policy::find_opaque_rule(tool, host, port);
  const bool is_tunnelled = opaque != nullptr && (url.tls || opaque->mode == policy::Mode::tcp);
  if (method == "CONNECT" || is_tunnelled) return policy::decide_destination(tool, host, port);
  const policy::Query query{host, port, url.tls, url.judged_method(method), url.path};
  policy::Decision decision = policy::decide(tool, query);
  if (!decision.allowed()) return decision;
  for (const auto& [position, rules] : policy::bindings_for(tool, query).protocols) {
    if (const Status permitted = rules.front()->protocol->judge_head(rules, query); !permitted)
      return {nullptr, permitted.error()};
  }
  return decision;
}

/// As a policy's tests and the audit log spell it.
inline std::string_view verdict_word(bool allowed) { return allowed ? "allow" : "deny"; }

}  // namespace penstock::cli
