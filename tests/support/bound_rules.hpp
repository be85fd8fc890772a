#pragma once

#include "policy/decide/binding.hpp"

namespace penstock::testing {

/// The rules with that protocol's key that bind the request.
inline std::vector<const policy::Rule*> bound_rules(const policy::Bindings& bindings, std::string_view key) {
  for (const auto& [position, rules] : bindings.protocols) {
    if (rules.front()->protocol->key == key) return rules;
  }
  return {};
}

}  // namespace penstock::testing
