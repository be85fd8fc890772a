#pragma once

#include <span>
#include <string>
#include <string_view>

#include "policy/base/json.hpp"
#include "policy/redaction/matcher.hpp"

namespace penstock::protocols {

/// Builds the `operation` object of a record. Each text is masked and then cut, and a long list loses its end, so the
/// client's words may be given as they came. Borrows the matcher.
class Summary {
 public:
  static constexpr std::size_t max_text_size = 256;
  static constexpr std::size_t max_items = 64;

  explicit Summary(const redaction::Matcher& secrets) : secrets_(secrets) {}

  void add(std::string_view name, std::string_view text) { members_[name] = shown(text); }
  /// An empty list is left out.
  void add_list(std::string_view name, std::span<const std::string> texts);

  bool empty() const { return members_.empty(); }
  std::string json() const { return to_json(members_); }

 private:
  std::string shown(std::string_view text) const;

  const redaction::Matcher& secrets_;
  boost::json::object members_;
};

}  // namespace penstock::protocols
