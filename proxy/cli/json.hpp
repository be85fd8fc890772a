#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/location.hpp"

namespace penstock::cli {

/// Writes a JSON object on one line, with its members in the order given.
class JsonObject {
 public:
  JsonObject& text(std::string_view name, std::string_view value);
  JsonObject& number(std::string_view name, long long value);
  JsonObject& flag(std::string_view name, bool value);
  JsonObject& list(std::string_view name, const std::vector<JsonObject>& values);
  /// Adds `file`, `line` and `column`.
  JsonObject& place(const policy::Location& location);

  std::string to_string() const { return '{' + members_ + '}'; }
  /// On stdout.
  void print() const;

 private:
  JsonObject& add(std::string_view name, std::string_view json);

  std::string members_;
};

}  // namespace penstock::cli
