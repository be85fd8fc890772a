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
  std::optional<JsonView> params;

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

// In the range that JSON-RPC leaves to servers. The first has no meaning in MCP or its SDKs; MCP defines the second.
enum class McpCode { refused = -32010, header_mismatch = -32020 };

/// A JSON-RPC error for each message that expects an answer. Empty if none does.
std::string mcp_errors(const McpRequest& request, Reason reason, std::string_view message,
                       McpCode code = McpCode::refused);
/// `id` is JSON.
std::string mcp_error(std::string_view id, Reason reason, std::string_view message, McpCode code = McpCode::refused);

}  // namespace penstock::protocols
