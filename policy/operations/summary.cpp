#include "policy/operations/summary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "policy/types/encoding.hpp"

namespace penstock::operations {

void Summary::append_name(std::string_view name) {
  if (!members_.empty()) members_ += ',';
  append_json_string(members_, name);
  members_ += ':';
}

void Summary::append_text(std::string_view text) {
  std::string masked = secrets_.masked_for_log(text);
  if (masked.size() > max_text_size) masked.replace(max_text_size, std::string::npos, "...");
  append_json_string(members_, masked);
}

void Summary::add(std::string_view name, std::string_view text) {
  append_name(name);
  append_text(text);
}

void Summary::add_list(std::string_view name, std::span<const std::string> texts) {
  append_name(name);
  members_ += '[';
  for (const std::string& text : texts.first(std::min(texts.size(), max_items))) {
    if (members_.back() != '[') members_ += ',';
    append_text(text);
  }
  if (texts.size() > max_items) members_ += fmt::format(R"(,"...and {} more")", texts.size() - max_items);
  members_ += ']';
}

}  // namespace penstock::operations
