#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace penstock::redaction {

inline constexpr std::string_view known_secret_detector = "known_secret";

/// What was found. It never holds the value.
struct Finding {
  std::string_view detector;  // Valid as long as the matcher that found it.

  bool operator==(const Finding&) const = default;
};

/// The first few distinct findings in one place. Never allocates.
class Findings {
 public:
  static constexpr std::size_t capacity = 8;

  void add(const Finding& finding) {
    if (size_ < capacity && std::find(begin(), end(), finding) == end()) items_[size_++] = finding;
  }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  const Finding* begin() const { return items_.data(); }
  const Finding* end() const { return items_.data() + size_; }

 private:
  std::array<Finding, capacity> items_;
  std::size_t size_ = 0;
};

}  // namespace penstock::redaction
