#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <shared_mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/base/secret.hpp"
#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// Finds many secret byte strings at once, while others come and go. Any thread may search; one at a time may change
/// it.
///
/// A search hashes 8 bytes of the text at every 5th, 10th or 20th offset: as seldom as cannot miss the end of the
/// shortest literal. The end is used because keys of one vendor start alike. The hash has a random key and candidates
/// are compared in constant time, so guessing a secret's start does not change how long a search takes. Only a hash
/// that passes a Bloom filter takes the lock.
class LiteralSet {
 public:
  static constexpr std::size_t min_size = 12;
  static constexpr std::size_t tier_count = 3;

  struct Literal {
    Secret bytes;
    std::size_t tier;
  };
  using Handle = std::list<Literal>::const_iterator;
  using Filter = std::vector<std::atomic<std::uint64_t>>;

  LiteralSet();

  /// The literal has at least min_size bytes. Both take constant time on average.
  Handle add(Secret literal);
  void remove(Handle literal);

  /// Passes every literal added so far. For the thread that changes the set, to hand to those that search.
  std::shared_ptr<const Filter> filter() const { return filter_; }

  /// Appends every match, overlapping ones too, and some twice.
  void find(std::string_view text, const Filter& filter, Hits& hits) const;

 private:
  struct Anchor {
    const Secret* literal;
    std::size_t bytes_after;  // Of the literal, after the 8 that were hashed.
  };

  std::uint64_t hash_of(const Anchor& anchor) const;
  void confirm(std::string_view text, std::size_t sample_end, std::uint64_t hash, Hits& hits) const;
  void replace_filter();

  const std::uint64_t key_;
  mutable std::shared_mutex mutex_;  // Of the next two.
  std::list<Literal> literals_;
  std::unordered_multimap<std::uint64_t, Anchor> anchors_;
  std::array<std::atomic<std::size_t>, tier_count> count_in_tier_{};
  std::shared_ptr<Filter> filter_;
  std::size_t room_in_filter_ = 0;  // In literals. A removed one keeps its bits until the filter is replaced.
};

}  // namespace penstock::redaction
