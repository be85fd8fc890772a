#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace penstock::redaction {

/// Which bytes a detector's pattern allows at each of its first offsets. A call of RE2 costs as much as searching a
/// hundred bytes, so text that is all anchors must be turned away before that.
class Outline {
 public:
  /// The pattern is from the catalogue, so it is valid, and has no flags and no escape longer than two bytes.
  explicit Outline(std::string_view pattern);

  /// False only if no match starts where the text does.
  bool fits(std::string_view text) const {
    if (text.size() < size_) return false;
    const auto allows = [&](std::size_t at) { return offsets_of_[static_cast<std::uint8_t>(text[at])] >> at; };
    // Four spread bytes turn most text away with one branch.
    if ((allows(size_ - 1) & allows(size_ * 3 / 4) & allows(size_ / 2) & allows(size_ / 4) & 1U) == 0) return false;
    std::size_t at = 0;
    while (at < size_ && (allows(at) & 1U) != 0) ++at;
    return at == size_ && reaches_needed(text);
  }

 private:
  using Offsets = std::uint64_t;  // A bit for each.
  static constexpr std::size_t max_size = 64;

  /// The first size_ bytes must fit.
  bool reaches_needed(std::string_view text) const;

  // Each consumes a part of the pattern, and maps the offsets at which that may start to those at which it may end.
  Offsets choice(std::string_view& rest, Offsets starts);
  Offsets repeat(std::string_view& rest, Offsets starts);
  Offsets atom(std::string_view& rest, Offsets starts);
  Offsets one_byte(std::string_view expression, Offsets starts);

  std::array<Offsets, 256> offsets_of_{};
  std::optional<char> needed_;  // The last literal byte that every match holds, wherever it falls.
  std::size_t size_;
};

}  // namespace penstock::redaction
