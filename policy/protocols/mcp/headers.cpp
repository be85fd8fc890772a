#include "policy/protocols/mcp/headers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

constexpr std::string_view parameter_prefix = "mcp-param-";
constexpr std::size_t max_depth = 8;
constexpr std::size_t max_leaves = 4096;
constexpr std::size_t max_leaf_size = 256 * 1024;

/// An argument at any depth that is not an object.
struct Leaf {
  std::string loose_name;
  std::optional<std::string> text;  // Unset if no header could hold it.
  bool is_string;
};

void collect(JsonView object, std::size_t depth, std::vector<Leaf>& leaves) {
  for (const auto& [key, value] : object.members()) {
    if (leaves.size() == max_leaves) return;
    if (value.is_object()) {
      if (depth < max_depth) collect(value, depth + 1, leaves);
      continue;
    }
    Leaf& leaf = leaves.emplace_back(Leaf{loose_key(key), std::nullopt, value.is_string()});
    if (value.is_array() || value.is_null() || value.text().size() > max_leaf_size) continue;
    leaf.text = leaf.is_string ? value.string() : std::string(value.text());
  }
}

/// Empty if its base64 is malformed.
std::optional<std::string> decoded(std::string_view value) {
  constexpr std::string_view opening = "=?base64?", closing = "?=";
  const std::size_t frame = opening.size() + closing.size();
  if (value.size() < frame || !value.starts_with(opening) || !value.ends_with(closing)) return std::string(value);
  return base64_decode(value.substr(opening.size(), value.size() - frame));
}

/// 42 and 42.0 are one number.
std::string_view without_empty_fraction(std::string_view number) {
  const std::size_t point = number.find('.');
  const bool is_whole =
      point != std::string_view::npos && number.find_first_not_of('0', point + 1) == std::string_view::npos;
  return is_whole ? number.substr(0, point) : number;
}

/// Only the tool's schema says which argument a header copies. So it must be the one of that name, or else any.
bool copies_an_argument(std::string_view name, std::string_view value, const std::vector<Leaf>& leaves) {
  const std::string loose = loose_key(name);
  const bool has_namesake = std::ranges::count(leaves, loose, &Leaf::loose_name) != 0;
  return std::ranges::any_of(leaves, [&](const Leaf& leaf) {
    if (!leaf.text || (has_namesake && leaf.loose_name != loose)) return false;
    return leaf.is_string ? *leaf.text == value : without_empty_fraction(*leaf.text) == without_empty_fraction(value);
  });
}

std::optional<std::string> text_at(std::optional<JsonView> value, std::initializer_list<std::string_view> path) {
  for (const std::string_view key : path) value = value ? value->find(key) : std::nullopt;
  return value ? value->string() : std::nullopt;
}

/// Empty if the method has nothing that Mcp-Name copies.
std::string_view naming_member(std::string_view method) {
  if (method == policy::mcp_call_method || method == "prompts/get") return "name";
  if (method == "resources/read") return "uri";
  return method.starts_with("tasks/") && method != "tasks/list" ? "taskId" : "";
}

}  // namespace

Status check_mcp_headers(std::span<const McpHeader> headers, const McpMessage& message) {
  std::optional<std::vector<Leaf>> leaves;
  for (const auto& [name, written] : headers) {
    const std::optional<std::string> value = decoded(written);
    bool agrees = true;
    if (name == "mcp-method") {
      agrees = written == message.method;
    } else if (name == "mcp-name") {
      const std::string_view member = naming_member(message.method);
      agrees = member.empty() || (value && value == text_at(message.params, {member}));
    } else if (name == "mcp-protocol-version") {
      agrees =
          written == text_at(message.params, {"_meta", "io.modelcontextprotocol/protocolVersion"}).value_or(written);
    } else if (name.starts_with(parameter_prefix)) {
      if (!leaves && message.arguments) collect(*message.arguments, 0, leaves.emplace());
      agrees = value && leaves &&
               copies_an_argument(std::string_view(name).substr(parameter_prefix.size()), *value, *leaves);
    }
    if (!agrees) {
      return Error{Reason::operation_not_allowed,
                   fmt::format("the header {} does not agree with the body", quote(name)), 400};
    }
  }
  return {};
}

}  // namespace penstock::protocols
