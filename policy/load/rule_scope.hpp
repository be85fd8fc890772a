#pragma once

#include <string>
#include <vector>

#include "policy/load/context.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/rules/rule.hpp"
#include "policy/yaml/fields.hpp"

// What a rule matches: host, ports, methods and paths. All of these throw Mistake.
namespace penstock::policy::loader {

/// From a rule's short form.
Rule read_scope(const Node& node, Effect effect, Context& context);
/// From a rule's keys.
Rule read_scope(const Fields& fields, Effect effect, Context& context);

/// Sets the ports from the rule's `ports` key, if it has one.
void read_ports(const Fields& fields, const Target& target, Rule& rule);
/// The port that is written, else the scheme's, else the default for the effect.
std::vector<std::uint16_t> ports_of(const Target& target, Effect effect);
MethodSet read_method_set(const Node& node);
PathPattern read_path_pattern(const Node& node, const std::string& text, Context& context);

}  // namespace penstock::policy::loader
