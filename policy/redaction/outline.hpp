#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

/// Which bytes a detector's pattern allows at each of its first offsets. A call of RE2 costs as much as searching a
/// hundred bytes, so text that is all anchors must be turned away before that.
class Outline {
 public:
  /// The pattern is from the catalogue, so it is valid, has no flags, and has long escapes only in classes.
  explicit Outline(std::string_view pattern);

  /// False only if no match starts where the text does.
  bool fits(std::string_view text) const { return may_fit(text) && allows_start(text) && reaches_needed(text); }
  /// The same, but quicker, and it passes more.
  bool may_fit(std::string_view text) const {
    if (text.size() < size_) return false;
    return kernels->may_fit != nullptr ? kernels->may_fit(&text.front(), size_, classes_) : allows_start(text);
  }
  /// No match is shorter.
  std::size_t least_size() const { return size_; }

  /// For a text that fits: false only if no match at its start ends where `may_end(offset)` holds.
  template <class MayEnd>
  bool has_end(std::string_view text, MayEnd may_end) const {
    for (std::size_t at = size_; at < max_size; ++at) {
      if ((ends_ >> at & 1U) != 0 && may_end(at)) return true;
      if (!allows(text, at)) return false;
    }
    return true;
  }

 private:
  using Offsets = std::uint64_t;  // A bit for each.
  static constexpr std::size_t max_size = 64;

  bool allows(std::string_view text, std::size_t at) const {
    return at < text.size() && (offsets_of_[static_cast<std::uint8_t>(text[at])] >> at & 1U) != 0;
  }
  /// Of the first size_ bytes, which the text has.
  bool allows_start(std::string_view text) const {
    const auto from = [&](std::size_t at) { return offsets_of_[load<std::uint8_t>(text.data() + at)] >> at; };
    // Four spread bytes turn most text away with one branch.
    if ((from(size_ - 1) & from(size_ * 3 / 4) & from(size_ / 2) & from(size_ / 4) & 1U) == 0) return false;
    std::size_t at = 0;
    while (at < size_ && (from(at) & 1U) != 0) ++at;
    return at == size_;
  }
  /// The first size_ bytes must fit.
  bool reaches_needed(std::string_view text) const;

  // Each consumes a part of the pattern, and maps the offsets at which that may start to those at which it may end.
  Offsets choice(std::string_view& rest, Offsets starts);
  Offsets repeat(std::string_view& rest, Offsets starts);
  Offsets atom(std::string_view& rest, Offsets starts);
  Offsets one_byte(std::string_view expression, Offsets starts);

  std::array<Offsets, 256> offsets_of_{};
  std::optional<char> needed_;  // The last literal byte that every match holds, wherever it falls.
  Offsets ends_;
  std::size_t size_;  // Of the shortest match, or max_size.
  ClassesByOffset classes_{};
};

}  // namespace penstock::redaction
