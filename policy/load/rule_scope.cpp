#include "policy/load/rule_scope.hpp"

#include <set>

#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

MethodSet to_method_set(const Node& node, const std::vector<std::string>& names) {
  return parsed(node, MethodSet::parse(names), "these are not methods", "write them as in [GET, POST]");
}

Rule rule_for(const Node& node, const Target& target, Effect effect, Context& context) {
  Rule rule{.host = target.host, .ports = ports_of(target, effect)};
  if (!target.path.empty()) rule.paths.push_back(read_path_pattern(node, target.path, context));
  return rule;
}

}  // namespace

std::vector<std::uint16_t> ports_of(const Target& target, Effect effect) {
  if (target.port) return {*target.port};
  // Denying a pasted https URL must not leave its http twin open.
  if (effect == Effect::deny) return {};
  if (target.scheme == Target::Scheme::https) return {443};
  if (target.scheme == Target::Scheme::http) return {80};
  return {443, 80};
}

void read_ports(const Fields& fields, const Target& target, Rule& rule) {
  const Node* ports = fields.find("ports");
  if (ports == nullptr) return;
  if (target.port) fields.forbid({"ports"}, "clashes with the port in 'host'", "keep one of them");
  rule.ports.clear();
  std::set<std::uint16_t> seen;
  for (const Node* item : read_filled_list(*ports, "ports")) {
    // "80,443" must not be read as a number with a thousands separator.
    if (item->text.find(',') != std::string::npos)
      fail(item->position, "this is not a port", "write a list: [80, 443]");
    const auto port = static_cast<std::uint16_t>(read_count(*item, "a port", UINT16_MAX));
    if (seen.insert(port).second) rule.ports.push_back(port);
  }
}

MethodSet read_method_set(const Node& node) {
  std::vector<std::string> names;
  for (const Node* item : read_filled_list(node, "methods")) read_methods(*item, read_text(*item, "a method"), names);
  return to_method_set(node, names);
}

PathPattern read_path_pattern(const Node& node, const std::string& text, Context& context) {
  if (const auto known = context.patterns.find(text); known != context.patterns.end()) return known->second;
  if (!text.starts_with("re:") && text.find(" /") != std::string::npos) {
    fail(node.position, "this is several paths in one value", "write a list, as in [/a, /b]");
  }
  PathPattern pattern = parsed(node, PathPattern::parse(text), "this is not a path pattern",
                               "start with / and leave out any query or dot segment, or write re: and a valid RE2");
  return context.patterns.emplace(text, std::move(pattern)).first->second;
}

Rule read_scope(const Node& node, Effect effect, Context& context) {
  const Shorthand words = read_shorthand(node);
  Rule rule = rule_for(node, read_target(node, words.target), effect, context);
  if (!words.methods.empty()) rule.methods = to_method_set(node, words.methods);
  return rule;
}

Rule read_scope(const Fields& fields, Effect effect, Context& context) {
  const Node& host = fields.need("host", "example.com");
  if (host.is_list()) fail(host.position, "a rule has one host", "write a rule for each, or use \"*.name\"");
  const Target target = read_target(host, read_text(host, "a host"));
  Rule rule = rule_for(host, target, effect, context);
  read_ports(fields, target, rule);
  if (const Node* methods = fields.find("methods")) rule.methods = read_method_set(*methods);
  if (const Node* paths = fields.find("paths")) {
    if (!target.path.empty()) fields.forbid({"paths"}, "clashes with the path in 'host'", "keep one of them");
    for (const Node* item : read_filled_list(*paths, "paths")) {
      rule.paths.push_back(read_path_pattern(*item, std::string(read_text(*item, "a path")), context));
    }
  }
  return rule;
}

}  // namespace penstock::policy::loader
