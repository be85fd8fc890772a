#pragma once

#include <string_view>
#include <vector>

namespace penstock {

/// Bytes that cannot be printed or formatted by accident, and that are wiped when dropped.
class Secret {
 public:
  explicit Secret(std::string_view bytes);
  Secret(const Secret&) = default;
  Secret(Secret&&) noexcept = default;
  Secret& operator=(Secret other) noexcept;
  ~Secret();

  std::string_view reveal() const { return {bytes_.data(), bytes_.size()}; }
  std::size_t size() const { return bytes_.size(); }
  /// Takes the same time wherever the two differ.
  bool matches(std::string_view candidate) const;

 private:
  std::vector<char> bytes_;
};

}  // namespace penstock
