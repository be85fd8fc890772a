#pragma once

#include <array>
#include <string_view>

namespace penstock::audit {

/// Names one exchange: 128 bits that a client cannot guess, as 32 hex digits.
class Id {
 public:
  /// Safe on any thread. Takes no lock and allocates nothing.
  static Id generate();

  std::string_view text() const { return {digits_.data(), digits_.size()}; }

 private:
  Id() = default;

  std::array<char, 32> digits_{};
};

}  // namespace penstock::audit
