#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/paths/glob.hpp"
#include "policy/rules/tool.hpp"
#include "policy/yaml/fields.hpp"

// Every protocol, in the order in which their checks run. NAME is its key in a rule, and its folder here and in
// proxy/protocols. The first defines NAME_protocol, and the second make_NAME_check.
#define PENSTOCK_PROTOCOLS(PROTOCOL) \
  PROTOCOL(model)                    \
  PROTOCOL(git)                      \
  PROTOCOL(mcp)                      \
  PROTOCOL(graphql)

// The same for those that are not HTTP, and have a whole connection. Their folder in proxy/protocols defines
// NAME_tunnel.
#define PENSTOCK_TUNNEL_PROTOCOLS(PROTOCOL) PROTOCOL(postgres)

namespace penstock::policy {

struct Protocol {
  /// Reads the key's value, or throws Mistake. `rule` has been read as far as its scope, from `rule_fields`.
  std::shared_ptr<ProtocolRule> (*read)(const loader::Node& node, const loader::Fields& rule_fields, const Rule& rule);
  /// Adds its warnings about a tool's rules. May be null.
  void (*warn)(const Tool& tool, std::vector<Warning>& warnings) = nullptr;
  /// Set for a tunnel's protocol, to its usual port.
  std::uint16_t tunnel_port = 0;
  /// Whether `inner` permits nothing that `outer` does not. May be null: then only equal keys are known to.
  bool (*stays_within)(const Rule& inner, const Rule& outer) = nullptr;
  /// Set for a tunnel's protocol: the rule for a client whose opening asks for `name`, such as a database.
  Result<const Rule*> (*find_rule)(const Tool& tool, const Authority& server, std::string_view name) = nullptr;
};

/// Whether each name that fits one of `inner` fits one of `outer`.
inline bool globs_stay_within(const std::vector<std::string>& inner, const std::vector<std::string>& outer) {
  return std::ranges::all_of(inner, [&](const std::string& glob) { return matches_any_glob(outer, glob); });
}

#define PENSTOCK_DECLARE(name) extern const Protocol name##_protocol;
PENSTOCK_PROTOCOLS(PENSTOCK_DECLARE)
PENSTOCK_TUNNEL_PROTOCOLS(PENSTOCK_DECLARE)
#undef PENSTOCK_DECLARE

#define PENSTOCK_ENTRY(name) {#name, &name##_protocol},
inline constexpr std::pair<std::string_view, const Protocol*> all_protocols[] = {
    PENSTOCK_PROTOCOLS(PENSTOCK_ENTRY) PENSTOCK_TUNNEL_PROTOCOLS(PENSTOCK_ENTRY)};
#undef PENSTOCK_ENTRY

/// `before`, then each protocol's key, then `after`.
inline std::vector<std::string_view> with_protocol_keys(std::vector<std::string_view> before,
                                                        std::initializer_list<std::string_view> after = {}) {
  for (const auto& [key, protocol] : all_protocols) before.push_back(key);
  before.insert(before.end(), after);
  return before;
}

}  // namespace penstock::policy
