#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "policy/types/secret.hpp"

namespace penstock::redaction {

/// Finds many secret byte strings at once. Immutable, so any thread may search.
///
/// A search hashes 8 bytes of the text at every fifth offset, which cannot miss the last 12 bytes of a literal. The end
/// is used because keys of one vendor start alike. The hash has a random key and candidates are compared in constant
/// time, so guessing a secret's start does not change how long a search takes.
class LiteralSet {
  struct Anchor;

 public:
  static constexpr std::size_t min_size = 12;

  struct Match {
    std::size_t begin;
    std::size_t end;
  };

  /// Yields every match, overlapping ones too, from the one that ends last. Between calls the caller may overwrite the
  /// text from the latest match's end onwards.
  class Search {
   public:
    Search(const LiteralSet& set, std::string_view text);
    std::optional<Match> next();

   private:
    bool next_sample();

    const LiteralSet& set_;
    std::string_view text_;
    std::ptrdiff_t sample_;  // The offset last hashed.
    const Anchor* candidate_ = nullptr;
    const Anchor* candidates_end_ = nullptr;
  };

  /// Literals under min_size are left out.
  explicit LiteralSet(const std::vector<Secret>& literals);

  /// 0 when the set is empty.
  std::size_t longest() const { return longest_; }

 private:
  struct Anchor {
    std::uint64_t hash;
    std::uint32_t literal;
    std::uint32_t bytes_after;  // Of the literal, after the 8 that were hashed.
  };

  std::uint64_t hash_at(const char* bytes) const;

  std::vector<Secret> literals_;
  std::vector<Anchor> anchors_;        // By hash, then by bytes_after downwards.
  std::vector<std::uint64_t> filter_;  // A bit for the top of each anchor's hash.
  std::uint64_t key_;
  unsigned filter_shift_;
  std::size_t longest_ = 0;
};

}  // namespace penstock::redaction
