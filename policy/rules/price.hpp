#pragma once

#include <span>
#include <string>

#include "policy/base/usage.hpp"

namespace penstock::policy {

/// What a million tokens of some models cost, in the operator's currency.
struct Price {
  /// In millionths, rounded up.
  std::uint64_t cost_of(const Usage& usage) const;

  std::string models;  // A glob.
  double input = 0;
  double output = 0;
  double cache_read = 0;
  double cache_write = 0;
};

/// The one whose glob is the most specific. Null if none matches.
const Price* price_of(std::span<const Price> prices, std::string_view model);

}  // namespace penstock::policy
