#include "proxy/http/fields.hpp"

namespace penstock::http {

void Fields::reserve(std::size_t bytes) {
  constexpr std::size_t usual_count = 24;
  block_.reserve(bytes);
  entries_.reserve(usual_count);
}

void Fields::add(std::string_view name, std::string_view value) {
  entries_.push_back({static_cast<std::uint32_t>(block_.size()), static_cast<std::uint32_t>(name.size()),
                      static_cast<std::uint32_t>(value.size())});
  block_.append(name).append(1, ':').append(value);
}

void Fields::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Fields::remove(std::string_view name) {
  remove_if([name](Field field) { return field.is(name); });
}

std::optional<std::string_view> Fields::find(std::string_view name) const {
  for (const Field field : *this) {
    if (field.is(name)) return field.value;
  }
  return std::nullopt;
}

bool Fields::lists(std::string_view name, std::string_view member) const {
  for (const Field field : *this) {
    if (field.is(name) && list_has(field.value, member)) return true;
  }
  return false;
}

std::span<char> Fields::text_of(std::size_t index) {
  const Entry& entry = entries_[index];
  return {block_.data() + entry.offset, entry.name_size + 1 + entry.value_size};
}

bool list_has(std::string_view list, std::string_view member) {
  while (!list.empty()) {
    if (equals_ignoring_case(trim(take_until(list, ',')), member)) return true;
  }
  return false;
}

}  // namespace penstock::http
