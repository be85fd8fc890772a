#pragma once

#include <string_view>
#include <vector>

#include "policy/base/secret.hpp"

namespace penstock::protocols {

struct Repeat {
  std::string_view text;
  /// For a bare number, what must stand on each side of a word in its place. Otherwise empty.
  std::string_view quote;
};

/// Where a call that has been read holds any of the values, escaped or not. The parts are in order, and those that
/// overlap are joined. A value that could be ordinary text is not looked for, and the API's own words are left.
std::vector<Repeat> repeats_in(std::string_view call, const std::vector<Secret>& values);

}  // namespace penstock::protocols
