#pragma once

#include <string_view>

// What the places of a model call hold. A path is a JsonPlace's.
namespace penstock::protocols {

/// Google wraps a call for some endpoints. The other functions take a path without that.
std::string_view unwrapped(std::string_view path);

/// What went to and from the client's own tools, where it is JSON and not a string.
bool is_tool_traffic(std::string_view path);

/// Tool traffic, schemas and metadata. The vendor acts on nothing there, whatever its keys.
bool is_clients_data(std::string_view path);

/// Whether the API takes one of the vendor's own words there, or a name that the vendor checks.
bool takes_a_keyword(std::string_view path);

}  // namespace penstock::protocols
