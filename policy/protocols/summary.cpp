#include "policy/protocols/summary.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace penstock::protocols {

std::string Summary::shown(std::string_view text) const {
  std::string masked = secrets_.masked_for_log(text);
  if (masked.size() > max_text_size) masked.replace(max_text_size, std::string::npos, "...");
  return masked;
}

void Summary::add_list(std::string_view name, std::span<const std::string> texts) {
  if (texts.empty()) return;
  boost::json::array& items = members_[name].emplace_array();
  for (const std::string& text : texts.first(std::min(texts.size(), max_items))) items.emplace_back(shown(text));
  if (texts.size() > max_items) items.emplace_back(fmt::format("...and {} more", texts.size() - max_items));
}

}  // namespace penstock::protocols
