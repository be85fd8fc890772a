#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

/// Finds a few hundred short public literals at once. Built in well under a millisecond, for the kernels in use;
/// immutable.
///
/// Where the kernels can, they rule text out with an AnchorFilter. Elsewhere it is a shift-or search that takes two
/// bytes a step. A table says of each pair of bytes which groups of literals cannot have it as their first, second,
/// third or fourth pair, and a vector adds that up for eight bytes at a time.
class AnchorSet {
 public:
  static constexpr std::size_t min_size = 3;

  struct Anchor {
    std::string_view text;  // Must outlive the set.
    std::size_t owner;
  };
  struct Sighting {
    std::size_t offset;
    std::size_t owner;
  };

  explicit AnchorSet(std::vector<Anchor> anchors);

  /// Replaces the contents of `found`, in order of offset.
  void find(std::string_view text, std::vector<Sighting>& found) const;

 private:
  void allow(std::string_view text, unsigned group, unsigned alignment, std::uint64_t& allowed_for_all);
  void find_by_pairs(std::string_view text, std::vector<Sighting>& found) const;
  /// Appends the anchors that start at `at` plus the index of one of the bits.
  void confirm(std::string_view text, std::size_t at, std::uint64_t candidates, std::vector<Sighting>& found) const;

  /// An anchor, with its first bytes ready to compare in one step.
  struct Head {
    ByteLanes bytes;
    std::uint32_t lanes;  // A bit for each of those bytes.
    Anchor anchor;
  };

  std::vector<Head> heads_;                  // By slot.
  std::vector<std::uint32_t> slot_starts_;   // Into heads_.
  std::vector<std::uint64_t> ruled_out_by_;  // A pair of bytes. Empty if there is `mark_`.
  decltype(Kernels::mark_anchors) mark_ = kernels->mark_anchors;
  AnchorFilter filter_;
};

}  // namespace penstock::redaction
