#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/action.hpp"
#include "policy/rules/credentials/credential.hpp"
#include "policy/rules/host_pattern.hpp"
#include "policy/rules/limit.hpp"
#include "policy/rules/location.hpp"
#include "policy/rules/method_set.hpp"
#include "policy/rules/paths/path_pattern.hpp"
#include "policy/rules/protocol_rule.hpp"

namespace penstock::policy {

class Schedule;

/// What the proxy sees of the traffic that a rule allows: each request, only the TLS server name, or nothing.
enum class Mode { inspect, passthrough, tcp };

/// As a policy spells it.
std::string_view name_of(Mode mode);

/// How much of an exchange its audit record holds.
enum class AuditDetail { metadata, headers, bodies };

/// What a preset's rule takes to reach an account: an API key, an agent's saved login, or the sandbox's own sign-in.
enum class Entrance { none, key, login, sign_in };

/// An allow or a deny rule. A preset becomes several in a row, with one id and location.
struct Rule {
  HostPattern host;
  std::vector<std::uint16_t> ports;  // Empty: all. The loader gives an allow rule its default of 443 and 80.
  MethodSet methods;
  std::vector<PathPattern> paths;        // Empty: all.
  std::shared_ptr<const Schedule> when;  // Null: always.

  std::string name;    // Empty if it has none.
  std::string id;      // The name, else TOOL.allow[N] or TOOL.deny[N].
  std::string preset;  // The preset that it comes from, if any.
  Location location;
  Layer layer = Layer::tool;
  std::optional<AuditDetail> audit_detail;  // Overrides Audit::detail.

  // Only for allow rules.
  Mode mode = Mode::inspect;
  std::vector<Cidr> addresses;
  std::shared_ptr<const Credential> credential;  // One or several of Policy::credentials, or null.
  Entrance entrance = Entrance::none;            // `run` guards it. `credential: none` resets it.
  std::vector<Limit> limits;
  std::optional<redaction::Action> request_redaction;  // Overrides Redaction::requests.
  // These bind every request in the rule's scope, whichever rule allows it.
  std::shared_ptr<const ProtocolRule> protocol;  // May be null.
  bool approval = false;

  bool has_port(std::uint16_t port) const;
  /// Decides whole connections, and never a request.
  bool is_opaque() const { return mode != Mode::inspect; }
  /// Looks at more than the destination.
  bool has_http_keys() const { return !methods.is_all() || !paths.empty(); }
  bool is_binding() const { return (protocol && !is_opaque()) || approval; }
  /// Whether it adds this one of the policy's credentials.
  bool adds(const Credential& wanted) const {
    return credential && std::ranges::count(credential->each(), &wanted) != 0;
  }
  /// Null unless the rule has that protocol's key.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(protocol.get());
  }
  /// What it matches, for a person: "GET,POST example.com:443,80 /a /b".
  std::string describe() const;
};

}  // namespace penstock::policy
