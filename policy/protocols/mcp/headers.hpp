#pragma once

#include <span>
#include <string>

#include "policy/protocols/mcp/request.hpp"

namespace penstock::protocols {

/// A field whose name starts with `mcp-`. The name is in lower case.
struct McpHeader {
  std::string name;
  std::string value;
};

/// Clients copy parts of a message into headers, by which a gateway may route. Fails if a copy says something else.
Status check_mcp_headers(std::span<const McpHeader> headers, const McpMessage& message);

}  // namespace penstock::protocols
