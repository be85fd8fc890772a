#include "policy/rules/price.hpp"

#include <algorithm>
#include <cmath>

#include "policy/rules/paths/glob.hpp"

namespace penstock::policy {

std::uint64_t Price::cost_of(const Usage& usage) const {
  const auto part = [](std::uint64_t tokens, double price) { return static_cast<double>(tokens) * price; };
  const double cost = part(usage.input, input) + part(usage.output, output) + part(usage.cache_read, cache_read) +
                      part(usage.cache_write, cache_write);
  constexpr double rounding_error = 1e-4, beyond_any_budget = 4e15;
  return static_cast<std::uint64_t>(std::ceil(std::clamp(cost - rounding_error, 0.0, beyond_any_budget)));
}

const Price* price_of(std::span<const Price> prices, std::string_view model) {
  const auto rank = [](const Price& price) {
    const auto stars = std::ranges::count(price.models, '*');
    return std::pair(std::ssize(price.models) - stars, -stars);
  };
  const Price* best = nullptr;
  for (const Price& price : prices) {
    if (matches_glob(price.models, model) && (best == nullptr || rank(price) > rank(*best))) best = &price;
  }
  return best;
}

}  // namespace penstock::policy
