#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/rules/protocol_rule.hpp"

namespace re2 {
class RE2;
}

namespace penstock::policy {

inline constexpr std::string_view mcp_call_method = "tools/call";
inline constexpr std::string_view mcp_list_method = "tools/list";

/// What one argument of some tools must be.
struct McpArgument {
  std::string tools;  // A glob.
  std::string name;
  std::shared_ptr<const re2::RE2> regex;

  static Result<McpArgument> parse(std::string_view tools, std::string_view name, std::string_view pattern);

  bool applies_to(std::string_view tool) const;
  /// As a whole.
  bool matches(std::string_view value) const;
  const std::string& pattern() const;
};

/// A rule's `mcp` key.
struct McpRule final : ProtocolRule {
  std::vector<std::string> tools;    // Globs.
  std::vector<std::string> methods;  // Globs, for methods besides those that always pass.
  std::vector<McpArgument> arguments;

  bool permits_tool(std::string_view tool) const;
  bool permits_method(std::string_view method) const;
  Status judge_name(BindingRules rules, const Query& query, std::string_view tool) const override;
};

}  // namespace penstock::policy
