#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace penstock::redaction {

/// A multiset of well-mixed hashes, at 12 bytes a slot. It grows and shrinks one shard at a time, so no change takes
/// long.
class CountedSet {
 public:
  /// These bits of a key do not choose its place, so they may carry a value.
  static constexpr std::uint64_t value_mask = (1U << 20U) - 1;

  void add(std::uint64_t key);
  /// The key is in the set.
  void remove(std::uint64_t key);

  bool contains(std::uint64_t key) const {
    const Shard& shard = shards_[shard_of(key)];
    return shard.size > 0 && shard.counts[shard.slot_of(key)] > 0;
  }

  /// Visits the value of each key that is otherwise the same as this one.
  template <class Visit>
  void for_each_value(std::uint64_t key, Visit visit) const {
    const Shard& shard = shards_[shard_of(key)];
    if (shard.size == 0) return;
    for (std::size_t slot = shard.home_of(key); shard.counts[slot] > 0; slot = shard.after(slot)) {
      if ((shard.keys[slot] ^ key) <= value_mask) visit(shard.keys[slot] & value_mask);
    }
  }

 private:
  /// Probed linearly. Its capacity is a power of two.
  struct Shard {
    std::size_t home_of(std::uint64_t key) const { return key / (value_mask + 1) & (keys.size() - 1); }
    std::size_t after(std::size_t slot) const { return (slot + 1) & (keys.size() - 1); }
    /// Where the key is, or would go.
    std::size_t slot_of(std::uint64_t key) const;
    void resize(std::size_t capacity);

    std::vector<std::uint64_t> keys;
    std::vector<std::uint32_t> counts;
    std::size_t size = 0;
  };

  static std::size_t shard_of(std::uint64_t key) { return key >> 58U; }

  std::array<Shard, 64> shards_;
};

}  // namespace penstock::redaction
