#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/decide/requester.hpp"
#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"
#include "policy/yaml/document.hpp"

namespace penstock::policy {

/// A rule as a person types it: as in a policy, but with no need for quotes or outer braces.
class TypedRule {
 public:
  /// Throws Mistake.
  explicit TypedRule(const std::string& text);

  const loader::Node& node() const { return document_ ? document_->root() : scalar_; }

 private:
  loader::Node scalar_;
  std::optional<loader::Document> document_;
};

/// Appends typed allow rules to `tool`. They may name the policy's credentials. After an error, the tool must not be
/// used.
Status add_rules(Tool& tool, const std::vector<std::string>& rules, const std::vector<std::string>& presets,
                 const Policy& policy, const Machine& machine);

/// Appends limits from the command line, such as `tokens: 2M/day`. Call it once the tool has all its rules.
Status add_limits(Tool& tool, const std::vector<std::string>& limits);

/// Reads a typed rule that is to join `tool` while the proxy runs. Refuses one that a deny rule or the ceiling
/// forbids, and one that sends a credential where the tool does not.
Result<std::vector<Rule>> read_live_rule(const std::string& text, const std::string& id, const Tool& tool,
                                         const Policy& policy, const Machine& machine);
/// Why rules that come after the tool's own may not do what a person expects. Empty if there is no such cause.
std::string caveat_for(const Requester& who, const std::vector<Rule>& added);
bool match_the_same(const std::vector<Rule>& a, const std::vector<Rule>& b);
/// Whether the rules are those of a model's or an agent's preset, to which `run` brings the user's key or login.
bool needs_an_account(const std::vector<Rule>& rules);
/// The tool, with these allow rules after its own.
Result<Tool> with_rules(Tool tool, const std::vector<Rule>& rules);

/// A tool for each preset that works on this machine. It has the preset's name, and allows only that preset.
std::vector<Tool> preset_tools(const Machine& machine);

}  // namespace penstock::policy
