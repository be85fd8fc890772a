#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "policy/rules/layer.hpp"

namespace penstock::policy {

/// One bound. `{requests: 60/min, concurrent: 4}` is two of these.
struct Limit {
  enum class Kind { requests, concurrent, upload, download, tokens, spend };
  enum class Per { tool, client };

  /// These count calls to a model, and no other traffic.
  bool is_for_models() const { return kind == Kind::tokens || kind == Kind::spend; }

  Kind kind = Kind::requests;
  std::uint64_t count = 0;        // Of bytes, for `upload` and `download`; of millionths, for `spend`.
  std::chrono::seconds period{};  // Not for `concurrent`.
  Per per = Per::tool;
  /// Names the counter, and is set by `prepare`. It survives inserting a rule or changing `count`. The rules of one
  /// preset share their keys.
  std::string key;
  Layer layer = Layer::tool;
};

/// As a policy spells it.
constexpr std::string_view name_of(Limit::Kind kind) {
  constexpr std::string_view names[] = {"requests", "concurrent", "upload", "download", "tokens", "spend"};
  return names[static_cast<int>(kind)];
}

}  // namespace penstock::policy
