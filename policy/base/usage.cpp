#include "policy/base/usage.hpp"

#include <fmt/format.h>

namespace penstock {

std::string format_money(std::uint64_t micros) {
  std::string text = fmt::format("{}.{:06}", micros / 1'000'000, micros % 1'000'000);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace penstock
