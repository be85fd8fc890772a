#include "policy/base/json.hpp"

#include <cmath>

#include <boost/json/src.hpp>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock {

std::optional<boost::json::object> parse_json_object(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = 128;
  boost::system::error_code error;
  boost::json::value value = boost::json::parse(text, error, {}, options);
  if (error || !value.is_object()) return std::nullopt;
  return std::move(value.get_object());
}

std::string to_json(const boost::json::object& object) {
  std::string text;
  append_ascii(text, boost::json::serialize(object));
  return text;
}

std::string as_json_text(std::string_view bytes) { return is_utf8(bytes) ? std::string(bytes) : printable(bytes); }

boost::json::object stored_object(std::string_view text) {
  return parse_json_object(text).value_or(boost::json::object());
}

std::optional<std::string_view> string_member(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  if (member == nullptr || !member->is_string()) return std::nullopt;
  return std::string_view(member->get_string());
}

const boost::json::object* object_member(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  return member != nullptr ? member->if_object() : nullptr;
}

std::optional<std::int64_t> integer_member(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  if (member == nullptr) return std::nullopt;
  if (member->is_int64()) return member->get_int64();
  if (member->is_double() && std::abs(member->get_double()) < 1e18) {
    return static_cast<std::int64_t>(member->get_double());
  }
  const auto digits = member->is_string() ? parse_unsigned(member->get_string()) : std::nullopt;
  if (!digits || *digits > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(*digits);
}

}  // namespace penstock
