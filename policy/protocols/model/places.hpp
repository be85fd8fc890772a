#pragma once

#include <cstddef>
#include <string_view>

// What the places of a model call hold. A path is a JsonPlace's.
namespace penstock::protocols {

template <std::size_t... Sizes>
bool is_among(std::string_view text, const char (&... words)[Sizes]) {
  return (... || (text == std::string_view(words, Sizes - 1)));
}

/// Google wraps a call for some endpoints. The other functions take a path without that.
std::string_view unwrapped(std::string_view path);

/// What went to and from the client's own tools, where it is JSON and not a string.
bool is_tool_traffic(std::string_view path);

/// That, and schemas. The vendor acts on nothing there, whatever its keys.
bool is_clients_data(std::string_view path);

/// Whether a key of the API takes one of the vendor's own words, or a name that the vendor checks.
bool takes_a_keyword(std::string_view key);

}  // namespace penstock::protocols
