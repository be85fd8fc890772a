#pragma once

#include <string>

namespace penstock::policy {

/// Where something is written in a policy. Lines and columns count from 1.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  /// FILE:LINE:COLUMN
  std::string to_string() const { return file + ':' + std::to_string(line) + ':' + std::to_string(column); }
};

/// Something in a policy that loads, but is risky or has no effect.
struct Warning {
  Location location;
  std::string message;
};

}  // namespace penstock::policy
