#include <array>
#include <map>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/decide/binding.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy::loader {
namespace {

// A binding rule that lists one of these binds both.
constexpr std::array<std::uint16_t, 2> web_ports{80, 443};

/// A tool's opaque rules by host pattern and port, so that checking stays linear in the policy's size.
class OpaqueRules {
 public:
  explicit OpaqueRules(const Tool& tool) : tool_(tool) {
    for (const Rule& rule : tool.allow) {
      if (!rule.is_opaque()) continue;
      for_covering_patterns(rule, [&](std::uint32_t pattern) {
        if (tool.allow[pattern].host != rule.host) return;
        for (const std::uint16_t port : rule.ports) rules_[pattern].emplace(port, &rule);
      });
    }
  }

  bool empty() const { return rules_.empty(); }

  /// Visits opaque rules that take in all of this rule's hosts on one of the ports. None means any.
  template <class Visit>
  void for_covering(const Rule& rule, std::span<const std::uint16_t> ports, Visit visit) const {
    for_covering_patterns(rule, [&](std::uint32_t pattern) {
      const auto by_port = rules_.find(pattern);
      if (by_port == rules_.end()) return;
      if (ports.empty()) visit(*by_port->second.begin()->second, by_port->second.begin()->first);
      for (const std::uint16_t port : ports) {
        if (const auto found = by_port->second.find(port); found != by_port->second.end()) visit(*found->second, port);
      }
    });
  }

 private:
  /// A pattern goes by the position of the first allow rule that has it.
  template <class Visit>
  void for_covering_patterns(const Rule& rule, Visit visit) const {
    tool_.allow_index.for_pattern(rule.host, [&](RuleIndex::Positions positions) {
      if (!positions.empty() && tool_.allow[positions.front()].host.covers(rule.host)) visit(positions.front());
    });
  }

  const Tool& tool_;
  std::map<std::uint32_t, std::map<std::uint16_t, const Rule*>> rules_;
};

[[noreturn]] void fail_under(const Rule& rule, const Rule& opaque, std::uint16_t port, std::string_view effect,
                             std::string_view fix) {
  fail({rule.location.line, rule.location.column},
       fmt::format("the rule on line {} gives this host 'mode: {}' on port {}, {}", opaque.location.line,
                   name_of(opaque.mode), port, effect),
       fix);
}

[[noreturn]] void fail_as_hidden(const Rule& binding, const Rule& opaque, std::uint16_t port) {
  fail_under(binding, opaque, port,
             fmt::format("where '{}' and 'approval' cannot be enforced", fmt::join(with_protocol_keys({}), "', '")),
             "remove that 'mode', or keep the two rules' hosts or 'ports' apart");
}

/// A narrower host may be made opaque within a wider rule, but not if that rule must see every request.
void check_hides_no_binding_rule(const Tool& tool, const Rule& opaque) {
  if (!tool.has_binding_rules) return;
  tool.allow_index.for_pattern(opaque.host, [&](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) {
      const Rule& rule = tool.allow[position];
      if (!rule.is_binding() || !rule.host.covers(opaque.host)) continue;
      for (const std::uint16_t port : opaque.ports) {
        if (binds_port(rule, port)) fail_as_hidden(rule, opaque, port);
      }
    }
  });
}

}  // namespace

void check_modes(const Tool& tool) {
  const OpaqueRules opaque_rules(tool);
  if (opaque_rules.empty()) return;
  for (const Rule& rule : tool.allow) {
    if (rule.is_opaque()) check_hides_no_binding_rule(tool, rule);
    opaque_rules.for_covering(rule, rule.ports, [&](const Rule& opaque, std::uint16_t port) {
      if (rule.mode == opaque.mode || (rule.is_opaque() && rule.host != opaque.host)) return;
      fail_under(rule, opaque, port, "and a connection has only one mode",
                 "give the two rules different 'ports', or that one a narrower host");
    });
    if (!rule.is_binding() || !binds_port(rule, web_ports.front())) continue;
    opaque_rules.for_covering(rule, web_ports,
                              [&](const Rule& opaque, std::uint16_t port) { fail_as_hidden(rule, opaque, port); });
  }
  for (const Rule& rule : tool.deny) {
    if (!rule.has_http_keys()) continue;
    opaque_rules.for_covering(rule, rule.ports, [&](const Rule& opaque, std::uint16_t port) {
      fail_under(rule, opaque, port, "where methods and paths cannot be seen",
                 "deny the whole host, list only inspected 'ports' here, or remove that 'mode'");
    });
  }
}

}  // namespace penstock::policy::loader
