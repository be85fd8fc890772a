#pragma once

#include <cstddef>
#include <iterator>
#include <string_view>

namespace penstock::fuzz {

/// Reads an input as a series of choices, a byte each. Once it is used up, every choice is the first.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : rest_(bytes) {}

  std::size_t below(std::size_t count) {
    if (rest_.empty()) return 0;
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    return byte % count;
  }
  bool one_in(std::size_t count) { return below(count) == count - 1; }
  const auto& among(const auto& options) { return options[below(std::size(options))]; }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace penstock::fuzz
