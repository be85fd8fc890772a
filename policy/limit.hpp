#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace penstock::policy {

/// One bound. `{requests: 60/min, concurrent: 4}` is two of these.
struct Limit {
  enum class Kind { requests, concurrent };
  enum class Per { tool, client };

  Kind kind = Kind::requests;
  std::uint64_t count = 0;
  std::chrono::seconds period{};  // Only for `requests`.
  Per per = Per::tool;
  /// Names the counter, and is set by `prepare`. It survives inserting a rule or changing `count`. The rules of one
  /// preset share their keys.
  std::string key;
};

}  // namespace penstock::policy
