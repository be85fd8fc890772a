#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/mcp/rule.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/paths/glob.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

bool has_star(std::string_view glob) { return glob.find('*') != std::string_view::npos; }

std::string read_tool_glob(const Node& node) {
  const std::string_view glob = read_text(node, "a tool's name");
  if (glob.starts_with("re:") || glob.find_first_of(",?[{|") != std::string_view::npos) {
    fail(node.position, "this is not a tool's name", "write a list of names, in which only * is a wildcard");
  }
  return std::string(glob);
}

std::string read_method_glob(const Node& node) {
  const std::string_view glob = read_text(node, "an MCP method");
  if (glob == mcp_call_method || glob == "tools/*") {
    fail(node.position, "'methods' cannot permit calls", "list the tools under 'tools'; \"*\" is all of them");
  }
  if (std::ranges::count(known_methods, glob) != 0) {
    fail(node.position, "this is an HTTP method", "'mcp.methods' lists those of MCP, such as resources/read");
  }
  if (!is_made_of(glob, "/_-.$*")) fail(node.position, "this is not an MCP method", "write it as in resources/read");
  return std::string(glob);
}

/// A misspelt name would leave the tool that was meant without its patterns.
void check_is_listed(const Node& node, const std::string& glob, const McpRule& rule) {
  const auto may_overlap = [&](const std::string& listed) {
    return (has_star(glob) && has_star(listed)) || matches_glob(listed, glob) || matches_glob(glob, listed);
  };
  if (std::ranges::any_of(rule.tools, may_overlap)) return;
  const std::vector<std::string_view> listed(rule.tools.begin(), rule.tools.end());
  fail(node.position, fmt::format("{} is not among this rule's 'tools'", mention(glob)),
       listed.empty() ? "list it there" : suggest(glob, listed));
}

void read_arguments(const Node& node, McpRule& rule) {
  for (const Node::Entry& tool : read_named(node, "arguments")) {
    const std::string glob = read_tool_glob(*tool.key);
    check_is_listed(*tool.key, glob, rule);
    if (!tool.value->is_map()) {
      fail(tool.value->position, "expected this tool's arguments", "write them as in {repo: 'acme/.*'}");
    }
    for (const Node::Entry& argument : tool.value->entries) {
      // Other letters have cases that a server might merge and the proxy would not.
      const std::string_view name = read_text(*argument.key, "an argument's name");
      if (printable(name) != name) fail(argument.key->position, "this name cannot be checked", "use one in ASCII");
      const Node& pattern = *argument.value;
      if (!pattern.is_scalar()) fail(pattern.position, "expected a pattern", "write one RE2 in quotes, as in 'a|b'");
      if (pattern.text.starts_with("re:")) fail(pattern.position, "this is an RE2 already", "remove re:");
      rule.arguments.push_back(parsed(pattern, McpArgument::parse(glob, name, pattern.text), "this is not a pattern",
                                      "write a valid RE2; any text is .*"));
    }
  }
}

std::shared_ptr<ProtocolRule> read_mcp(const Node& node, const Fields& /*rule_fields*/, const Rule& scope) {
  const Fields fields(node, "mcp", {"tools", "arguments", "methods"});
  if (!scope.methods.contains("POST")) {
    fail(node.position, "MCP is sent by POST, which this rule does not allow", "remove the rule's 'methods'");
  }
  auto rule = std::make_shared<McpRule>();
  if (const Node* tools = fields.find("tools")) {
    for (const Node* item : read_list(*tools)) rule->tools.push_back(read_tool_glob(*item));
  }
  if (const Node* methods = fields.find("methods")) {
    for (const Node* item : read_list(*methods)) rule->methods.push_back(read_method_glob(*item));
  }
  if (const Node* arguments = fields.find("arguments")) read_arguments(*arguments, *rule);
  return rule;
}

bool stays_within(const Rule& inner, const Rule& outer) {
  const McpRule& narrow = *inner.as<McpRule>();
  const McpRule& wide = *outer.as<McpRule>();
  const auto is_kept = [&](const McpArgument& bound) {
    return std::ranges::any_of(narrow.arguments, [&](const McpArgument& each) {
      return each.tools == bound.tools && each.name == bound.name && each.pattern() == bound.pattern();
    });
  };
  const auto is_listed = [&](const std::string& method) { return std::ranges::count(wide.methods, method) != 0; };
  return globs_stay_within(narrow.tools, wide.tools) && std::ranges::all_of(narrow.methods, is_listed) &&
         std::ranges::all_of(wide.arguments, is_kept);
}

}  // namespace

const Protocol mcp_protocol{.read = read_mcp, .stays_within = stays_within};

}  // namespace penstock::policy
