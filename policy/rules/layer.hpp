#pragma once

#include <cstdint>
#include <string_view>

namespace penstock::policy {

/// Whose rule or limit it is. A request must pass every layer.
enum class Layer : std::uint8_t { tool, ceiling, grant };

constexpr std::string_view name_of(Layer layer) {
  return layer == Layer::tool ? "tool" : layer == Layer::ceiling ? "ceiling" : "grant";
}

}  // namespace penstock::policy
