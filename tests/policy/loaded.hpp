#pragma once

#include <stdexcept>
#include <string_view>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"

namespace penstock::policy {

/// The value. An error fails the test with its message.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

inline Policy loaded(std::string_view text) { return must(load_text(text, "policy.yaml", Machine{})); }

}  // namespace penstock::policy
