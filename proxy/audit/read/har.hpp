#pragma once

#include <string>
#include <string_view>

#include "proxy/audit/read/entry.hpp"

namespace penstock::reports {

/// Writes an HTTP Archive 1.2 piece by piece, in printable ASCII. Each call returns the next piece.
class Har {
 public:
  static std::string opening(std::string_view penstock_version);
  /// Empty for what is not an HTTP request.
  std::string add(const Entry& entry);
  static std::string closing() { return "\n]}}\n"; }

 private:
  bool has_entries_ = false;
};

}  // namespace penstock::reports
