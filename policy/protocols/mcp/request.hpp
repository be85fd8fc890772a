#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/protocols/json_view.hpp"
#include "policy/protocols/mcp/rule.hpp"

namespace penstock::protocols {

/// One JSON-RPC message from an MCP client.
struct McpMessage {
  std::string_view id;  // As JSON. Empty if it has none.
  std::string method;   // Empty in an answer to the server's own request.
  std::string tool;     // These two only for tools/call.
  std::optional<JsonView> arguments;

  bool expects_answer() const { return !id.empty() && !method.empty(); }
};

/// The body of a POST, which it borrows.
struct McpRequest {
  std::vector<McpMessage> messages;  // At least one.
  bool is_batch = false;
};

Result<McpRequest> read_mcp_request(std::string_view body);

/// The error says what was refused, and what in the rule would permit it.
Status check(const policy::McpRule& rule, const McpMessage& message);

/// A JSON-RPC error for each message that expects an answer. Empty if none does.
std::string mcp_errors(const McpRequest& request, Reason reason, std::string_view message);
/// `id` is JSON.
std::string mcp_error(std::string_view id, Reason reason, std::string_view message);

}  // namespace penstock::protocols
