#pragma once

#include <string_view>
#include <vector>

#include "policy/base/secret.hpp"

namespace penstock::protocols {

/// Where the strings of valid JSON hold any of the values, escaped or not. The parts are in order, and those that
/// overlap are joined. A value that could be ordinary text, or part of the API's own vocabulary, is not looked for.
std::vector<std::string_view> repeats_in(std::string_view json, const std::vector<Secret>& values);

}  // namespace penstock::protocols
