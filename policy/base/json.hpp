#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

// Boost.JSON is heavy: include this from source files only. json.cpp holds the library's one compiled copy.
namespace penstock {

/// Empty unless the text is one JSON object, nested at most 128 deep.
std::optional<boost::json::object> parse_json_object(std::string_view text);

/// On one line of printable ASCII, whatever its strings hold. Invalid UTF-8 becomes U+FFFD.
std::string to_json(const boost::json::object& object);
/// For a JSON string, which cannot hold bytes that are not UTF-8. A text with such bytes is escaped, so none is lost.
std::string as_json_text(std::string_view bytes);
/// Reads back what `to_json` made. An empty text gives an empty object.
boost::json::object stored_object(std::string_view text);

/// Each is empty if the member is absent or of another type.
std::optional<std::string_view> string_member(const boost::json::object& object, std::string_view name);
const boost::json::object* object_member(const boost::json::object& object, std::string_view name);
/// Also takes a string of digits, as some servers send, and drops a fraction.
std::optional<std::int64_t> integer_member(const boost::json::object& object, std::string_view name);

}  // namespace penstock
