#pragma once

#include <memory>
#include <vector>

#include "policy/load/context.hpp"
#include "policy/rules/policy.hpp"
#include "policy/yaml/fields.hpp"

// A reader for each section of a policy, each in its own file. All of these throw Mistake.
namespace penstock::policy::loader {

/// Call it before a file's keys are checked, because another version may have other keys.
void check_version(const Node& root);
/// Fills Policy::settings from a file that has been read without a mistake.
void note_settings(const Node& root, Policy& policy);

/// Fills Context::credentials.
std::vector<std::shared_ptr<const Credential>> read_credentials(const Node& node, Context& context);
/// Fills Context::tools.
std::vector<Tool> read_tools(const Node& node, Context& context);

enum class Effect { allow, deny };
/// The rules that one item of `allow` or `deny` stands for: one, or several for a preset. Their ids are left unset.
std::vector<Rule> read_rule(const Node& node, Effect effect, Context& context);
/// A list of them, with ids from `owner`, as in OWNER.allow[0]. `names` has the line of each name so far.
std::vector<Rule> read_rules(const Node& node, Effect effect, Layer layer, std::string_view owner,
                             std::map<std::string, int>& names, Context& context);

/// Fails on a rule that an opaque one would keep from being enforced. The tool must be prepared.
void check_modes(const Tool& tool);
/// The ceiling, or a grant's scope. `name` starts the keys of its limits.
std::shared_ptr<const Bounds> read_bounds(const Node& node, Layer layer, const std::string& name, Context& context);

Limit read_freeze_after(const Node& node);
std::vector<Limit> read_limits(const Node& node);
std::vector<Price> read_prices(const Node& node);

Redaction read_redaction(const Node& node, const Context& context);
redaction::Action read_rule_redaction(const Node& node);
Audit read_audit(const Node& node, const Context& context);
std::optional<AuditDetail> read_rule_audit(const Node& node);
Store read_store(const Node& node, const Context& context);
Server read_server(const Node& node, const Context& context);
std::optional<Telemetry> read_telemetry(const Node& node, const Context& context);
Upstream read_upstream(const Node& node, const Context& context);
std::vector<Expectation> read_tests(const Node& node, const Policy& policy, const Context& context);

}  // namespace penstock::policy::loader
