#include "policy/protocols/mcp/request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

// So that the start of a reply shows what kind of result it has.
constexpr std::size_t max_id_size = 1024;

/// A server that trims or truncates a name must not arrive at another one.
bool is_plain_name(const std::optional<std::string>& name) {
  return name && !name->empty() && name->size() <= max_name_size && trim(*name) == *name &&
         std::ranges::none_of(*name, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

Status read_call(const std::optional<JsonView>& params, McpMessage& message) {
  std::optional<std::string> name;
  if (const auto member = params ? params->find("name") : std::nullopt) name = member->string();
  if (!is_plain_name(name)) return unreadable("a tools/call has no plain name in params.name");
  message.tool = std::move(*name);
  message.arguments = params->find("arguments");
  return {};
}

Result<McpMessage> read_message(JsonView json) {
  McpMessage message;
  bool is_answer = false;
  for (const auto& [key, value] : json.members()) {
    if (key == "id") {
      if (value.is_object() || value.is_array()) return unreadable("a JSON-RPC id is not a string or a number");
      if (value.text().size() > max_id_size) return unreadable("a JSON-RPC id is longer than 1,024 bytes");
      message.id = value.text();
    } else if (key == "method") {
      std::optional<std::string> method = value.string();
      if (!is_plain_name(method)) return unreadable("a JSON-RPC method is not a plain name");
      message.method = std::move(*method);
    } else if (key == "params") {
      message.params = value;
    } else if (key == "result" || key == "error") {
      is_answer = true;
    } else if (key != "jsonrpc") {
      // Go's decoder would take "Method" for "method".
      return unreadable(fmt::format("{} is not a key of a JSON-RPC message", quote(key)));
    }
  }
  if (is_answer != message.method.empty()) return unreadable("a JSON-RPC message needs either a method or a result");
  if (message.method == policy::mcp_call_method) {
    if (Status read = read_call(message.params, message); !read) return read.error();
  }
  return message;
}

/// What is wrong with the argument, if anything.
std::string_view fault_in(const std::vector<JsonView::Member>& given, const policy::McpArgument& argument) {
  const std::string loose = loose_key(argument.name);
  const JsonView* value = nullptr;
  for (const JsonView::Member& member : given) {
    if (member.key == argument.name) {
      value = &member.value;
    } else if (loose_key(member.key) == loose) {
      return "is given under another spelling";
    }
  }
  if (value == nullptr) return "is missing";
  if (value->is_null() || value->is_array() || value->is_object()) return "is not a string, a number or a boolean";
  const std::optional<std::string> text = value->string();
  if (value->is_string() && !text) return "holds half of a surrogate pair";
  return argument.matches(text ? *text : value->text()) ? "" : "has another value";
}

Status check_call(const policy::McpRule& rule, const McpMessage& call) {
  if (!rule.permits_tool(call.tool)) {
    return Error{Reason::operation_not_allowed, fmt::format("the MCP tool {} is not in `mcp.tools`", quote(call.tool))};
  }
  const std::vector<JsonView::Member> given =
      call.arguments ? call.arguments->members() : std::vector<JsonView::Member>();
  for (const policy::McpArgument& argument : rule.arguments) {
    if (!argument.applies_to(call.tool)) continue;
    if (const std::string_view fault = fault_in(given, argument); !fault.empty()) {
      return Error{Reason::operation_not_allowed,
                   fmt::format("the argument '{}' of the MCP tool {} {}; it must match `{}` in `mcp.arguments`",
                               argument.name, quote(call.tool), fault, argument.pattern())};
    }
  }
  return {};
}

bool always_passes(const McpMessage& message) {
  const std::string& method = message.method;
  // Some encoders write an absent id as null.
  const bool has_id = !message.id.empty() && message.id != "null";
  // A task can only be one that a permitted call began, and a subscription brings only notices of changes.
  constexpr std::string_view harmless[] = {
      "initialize",   "server/discover", "ping",         policy::mcp_list_method, "tasks/get",
      "tasks/result", "tasks/update",    "tasks/cancel", "subscriptions/listen"};
  return method.empty() || std::ranges::count(harmless, method) != 0 ||
         (!has_id && method.starts_with("notifications/"));
}

}  // namespace

Result<McpRequest> read_mcp_request(std::string_view body) {
  const Result<JsonView> json = JsonView::parse_unambiguous(body);
  if (!json) return json.error();
  McpRequest request{.is_batch = json->is_array()};
  const Result<std::vector<JsonView>> members = json->batch();
  if (!members) return members.error();
  for (const JsonView member : *members) {
    Result<McpMessage> message = read_message(member);
    if (!message) return message.error();
    request.messages.push_back(std::move(*message));
  }
  return request;
}

Status check(const policy::McpRule& rule, const McpMessage& message) {
  if (message.method == policy::mcp_call_method) return check_call(rule, message);
  if (always_passes(message) || rule.permits_method(message.method)) return {};
  return Error{Reason::operation_not_allowed,
               fmt::format("the MCP method {} is not in `mcp.methods`", quote(message.method))};
}

std::string mcp_error(std::string_view id, Reason reason, std::string_view message, McpCode code) {
  const boost::json::object error{
      {"code", static_cast<int>(code)}, {"message", message}, {"data", {{"reason", code_of(reason)}}}};
  // The id goes back exactly as the client spelt it.
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", id, to_json(error));
}

std::string mcp_errors(const McpRequest& request, Reason reason, std::string_view message, McpCode code) {
  std::string errors;
  for (const McpMessage& each : request.messages) {
    if (each.expects_answer()) errors += (errors.empty() ? "" : ",") + mcp_error(each.id, reason, message, code);
  }
  return request.is_batch && !errors.empty() ? '[' + errors + ']' : errors;
}

}  // namespace penstock::protocols
