#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::cli {

/// The outcome of one of `doctor`'s checks.
struct Finding {
  /// With a warning the command starts, but cannot do everything.
  enum class Level { ok, warning, missing };

  /// An error reads "what is wrong; the fix". `fix` is for one that has no such advice.
  static Finding of(std::string name, const Error& error, std::string fix, Level level = Level::missing) {
    const std::size_t advice = error.message.find("; ");
    return {std::move(name), error.message.substr(0, advice), level,
            advice == std::string::npos ? std::move(fix) : error.message.substr(advice + 2)};
  }

  std::string name;
  std::string detail;
  Level level = Level::ok;
  std::string fix;
};

using Findings = std::vector<Finding>;

}  // namespace penstock::cli
