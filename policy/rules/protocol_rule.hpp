#pragma once

#include <any>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

namespace penstock::policy {

struct Rule;

/// What a request asks for. Borrows everything.
struct Query {
  const Host& host;
  std::uint16_t port;
  bool tls;
  std::string_view method;
  std::string_view path;                               // As the client wrote it, without the query.
  std::span<const std::string_view> method_overrides;  // The values of X-HTTP-Method-Override and its like.
  bool has_body = false;
};

/// The rules of one protocol that bind a request, in the policy's order. Never empty.
using BindingRules = std::span<const Rule* const>;

/// What a rule says under a protocol's key, such as `mcp:`. The defaults suit a protocol that looks only at bodies.
/// A `memo` starts empty for each request, and lets many rules share one reading of it.
class ProtocolRule {
 public:
  enum class Reach { nothing, operation, operation_and_approval };

  virtual ~ProtocolRule() = default;

  /// Whether `matches` can be false, so that the rule allows less than its host, methods and paths say.
  virtual bool narrows_its_rule() const { return false; }
  virtual bool matches(const Query& /*query*/, std::any& /*memo*/) const { return true; }
  /// The allow rule, as YAML, for a request that only `matches` refused. Empty for the usual suggestion.
  virtual std::string suggest(const Query& /*query*/) const { return {}; }
  /// What Rule::describe adds. It is part of the keys of stored counts, so it must not change.
  virtual std::string describe() const { return {}; }
  /// For a tunnel's protocol: how the proxy logs in. A reload that changes it closes the connection.
  virtual std::string login() const { return {}; }
  /// Which parts of the rule bind a request in its scope, whichever rule allowed that request.
  virtual Reach reach(const Query& /*query*/, std::any& /*memo*/) const { return Reach::operation_and_approval; }

  // For `explain` and a policy's tests, which have no body. `rules` are those that bind the request, and this is one.
  virtual Status judge_head(BindingRules /*rules*/, const Query& /*query*/) const { return {}; }
  /// For a test that names a branch, an MCP tool or a model.
  virtual Status judge_name(BindingRules /*rules*/, const Query& /*query*/, std::string_view /*name*/) const {
    return {};
  }
  /// The rule to name. May be null.
  virtual const Rule* deciding(BindingRules rules, const Query& /*query*/) const { return rules.front(); }

  // The loader sets these from the registry.
  std::string_view key;
  std::size_t position = 0;
  std::string settings;  // As written, in one spelling.
};

}  // namespace penstock::policy
