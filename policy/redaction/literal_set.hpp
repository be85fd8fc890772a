#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <shared_mutex>
#include <string_view>
#include <vector>

#include "policy/base/secret.hpp"
#include "policy/redaction/counted_set.hpp"
#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// Finds each spelling of many secrets at once, while others come and go. Any thread may search; one at a time may
/// change it.
///
/// A search hashes a sample of the text every 5 to 20 bytes: as seldom as cannot miss the end of the shortest spelling.
/// The end is used because keys of one vendor start alike. Only a hash that passes a Bloom filter is looked into.
///
/// A spelling is kept only as hashes, whose keys are random, and no bytes are compared. So a guess changes how long a
/// search takes only if it has a whole sample right: 16 bytes, or 8 of a spelling under 24.
class LiteralSet {
 public:
  static constexpr std::size_t min_size = 12;
  static constexpr std::size_t tier_count = 4;

  using Handle = std::list<Secret>::const_iterator;
  using Filter = std::vector<std::uint64_t>;  // Once it is handed out, its words are read and written atomically.
  using Key = std::array<std::uint64_t, 2>;

  LiteralSet();

  /// A secret under min_size is kept, but never found. The time does not grow with the number of secrets.
  Handle add(const Secret& secret);
  void remove(Handle secret);

  /// Passes every secret added so far. For the thread that changes the set, to hand to those that search.
  std::shared_ptr<const Filter> filter() const { return filter_; }

  /// Appends every match, overlapping ones too.
  void find(std::string_view text, const Filter& filter, Hits& hits) const;

 private:
  template <std::size_t tier>
  void find_from_tier(std::string_view text, const Filter& filter, Hits& hits) const;
  void confirm(std::string_view text, std::size_t sample_end, std::size_t tier, const Filter& filter, Hits& hits) const;
  void renew_filter_a_little();

  const Key key_;
  std::list<Secret> secrets_;
  std::size_t samples_ = 0;  // That the secrets need in a filter.
  std::array<std::atomic<std::size_t>, tier_count> count_in_tier_{};

  mutable std::shared_mutex mutex_;  // Of the next two.
  CountedSet ends_;                  // The hash of each spelling's last sample, with the spelling's size.
  CountedSet digests_;

  std::shared_ptr<Filter> filter_;
  std::size_t samples_in_filter_ = 0;  // A removed secret keeps its bits until the filter is replaced.
  // The filter's successor, or null. It is filled a few secrets at each change, so that none has to wait for all.
  std::shared_ptr<Filter> next_filter_;
  std::size_t next_filter_words_ = 0;
  std::size_t samples_in_next_ = 0;
  Handle not_in_next_;
};

}  // namespace penstock::redaction
