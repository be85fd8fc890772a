#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::policy {

/// What rules call a WebSocket upgrade, which is a GET on the wire.
inline constexpr std::string_view websocket_method = "WEBSOCKET";

/// For catching misspellings. A rule may list others.
extern const std::vector<std::string_view> known_methods;

/// The methods of a rule. GET brings HEAD with it, but not WEBSOCKET.
class MethodSet {
 public:
  /// Every method.
  MethodSet() = default;

  /// At least one method, in any letter case.
  static Result<MethodSet> parse(const std::vector<std::string>& methods);

  bool is_all() const { return names_.empty(); }
  /// As listed, in upper case. Empty for every method.
  const std::vector<std::string>& names() const { return names_; }
  /// Holds nothing but GET, HEAD and OPTIONS.
  bool is_read_only() const;

  bool contains(std::string_view method) const;
  bool contains_in_any_case(std::string_view method) const;
  bool covers(const MethodSet& other) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace penstock::policy
