#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/text.hpp"

namespace penstock::http {

struct Field {
  std::string_view name;
  std::string_view value;

  bool is(std::string_view other_name) const { return equals_ignoring_case(name, other_name); }
};

/// An ordered list of header or trailer fields, in one block of memory. Names keep their case and match in any.
/// Adding a field ends the life of every view into the list.
class Fields {
 public:
  class Iterator {
   public:
    Iterator(const Fields& fields, std::size_t index) : fields_(&fields), index_(index) {}
    Field operator*() const { return (*fields_)[index_]; }
    void operator++() { ++index_; }
    bool operator==(const Iterator&) const = default;

   private:
    const Fields* fields_;
    std::size_t index_;
  };

  void reserve(std::size_t bytes);
  void add(std::string_view name, std::string_view value);
  /// Replaces every field of this name.
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  template <class Predicate>
  void remove_if(Predicate unwanted) {
    std::erase_if(entries_, [&](const Entry& entry) { return unwanted(field_at(entry)); });
  }

  /// The first value of this name.
  std::optional<std::string_view> find(std::string_view name) const;
  /// Whether a comma-separated list of this name has the member, in any case.
  bool lists(std::string_view name, std::string_view member) const;

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  Field operator[](std::size_t index) const { return field_at(entries_[index]); }
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }

  /// One field's name and value, with a colon between, for masking in place.
  std::span<char> text_of(std::size_t index);

 private:
  struct Entry {
    std::uint32_t offset;
    std::uint32_t name_size;
    std::uint32_t value_size;
  };

  Field field_at(const Entry& entry) const {
    const char* name = block_.data() + entry.offset;
    return {{name, entry.name_size}, {name + entry.name_size + 1, entry.value_size}};
  }

  std::string block_;
  std::vector<Entry> entries_;
};

/// Whether a comma-separated list has the member, in any case.
bool list_has(std::string_view list, std::string_view member);

}  // namespace penstock::http
