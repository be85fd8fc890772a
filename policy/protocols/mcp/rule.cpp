#include "policy/protocols/mcp/rule.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/rules/paths/glob.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy {

Result<McpArgument> McpArgument::parse(std::string_view tools, std::string_view name, std::string_view pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  auto regex = std::make_shared<const RE2>(std::string(pattern), options);
  if (!regex->ok())
    return Error{Reason::bad_configuration, "this is not a pattern: RE2 says " + printable(regex->error())};
  return McpArgument{std::string(tools), std::string(name), std::move(regex)};
}

bool McpArgument::applies_to(std::string_view tool) const { return matches_glob(tools, tool); }

bool McpArgument::matches(std::string_view value) const { return RE2::FullMatch({value.data(), value.size()}, *regex); }

const std::string& McpArgument::pattern() const { return regex->pattern(); }

bool McpRule::permits_tool(std::string_view tool) const { return matches_any_glob(tools, tool); }

Status McpRule::judge_name(BindingRules rules, const Query& /*query*/, std::string_view tool) const {
  for (const Rule* rule : rules) {
    if (rule->as<McpRule>()->permits_tool(tool)) continue;
    return Error{Reason::operation_not_allowed, "rule " + rule->id + " does not have this tool in `mcp.tools`"};
  }
  return {};
}

bool McpRule::permits_method(std::string_view method) const {
  // A lax server could take a method such as "Tools/Call" for a call, and `*` must not let that past `tools`.
  const bool is_about_tools = lower_case(method).find("tool") != std::string::npos;
  return std::ranges::any_of(
      methods, [&](const std::string& glob) { return is_about_tools ? glob == method : matches_glob(glob, method); });
}

}  // namespace penstock::policy
