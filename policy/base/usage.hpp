#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace penstock {

/// Money is counted in millionths of the operator's currency.
inline constexpr double micros_in_a_unit = 1e6;

/// What calls to a model have used. The four counts do not overlap.
struct Usage {
  std::uint64_t tokens() const { return input + output + cache_read + cache_write; }

  Usage& operator+=(const Usage& more) {
    if (!more.model.empty()) model = more.model;
    input += more.input;
    output += more.output;
    cache_read += more.cache_read;
    cache_write += more.cache_write;
    if (more.cost) cost = cost.value_or(0) + *more.cost;
    is_incomplete = is_incomplete || more.is_incomplete;
    return *this;
  }

  std::string model;
  std::uint64_t input = 0;
  std::uint64_t output = 0;
  std::uint64_t cache_read = 0;
  std::uint64_t cache_write = 0;
  std::optional<std::uint64_t> cost;  // In millionths. Unset if the model has no price.
  bool is_incomplete = false;         // The reply ended before it said all that it used.
};

/// As a decimal number with no zeros at its end, such as 0.0125.
std::string format_money(std::uint64_t micros);

}  // namespace penstock
