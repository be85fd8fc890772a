#include "proxy/cli/json.hpp"

#include <fmt/core.h>

#include "policy/types/encoding.hpp"

namespace penstock::cli {

JsonObject& JsonObject::add(std::string_view name, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  append_json_string(members_, name);
  members_ += ':';
  members_ += json;
  return *this;
}

JsonObject& JsonObject::text(std::string_view name, std::string_view value) {
  std::string json;
  append_json_string(json, value);
  return add(name, json);
}

JsonObject& JsonObject::number(std::string_view name, long long value) { return add(name, std::to_string(value)); }

JsonObject& JsonObject::flag(std::string_view name, bool value) { return add(name, value ? "true" : "false"); }

JsonObject& JsonObject::list(std::string_view name, const std::vector<JsonObject>& values) {
  std::string json;
  for (const JsonObject& value : values) json += (json.empty() ? "" : ",") + value.to_string();
  return add(name, '[' + json + ']');
}

JsonObject& JsonObject::place(const policy::Location& location) {
  return text("file", location.file).number("line", location.line).number("column", location.column);
}

void JsonObject::print() const { fmt::print("{}\n", to_string()); }

}  // namespace penstock::cli
