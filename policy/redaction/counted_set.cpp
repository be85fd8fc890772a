#include "policy/redaction/counted_set.hpp"

#include <algorithm>
#include <utility>

namespace penstock::redaction {
namespace {

constexpr std::size_t min_capacity = 4;

}  // namespace

std::size_t CountedSet::Shard::slot_of(std::uint64_t key) const {
  std::size_t slot = home_of(key);
  while (counts[slot] > 0 && keys[slot] != key) slot = after(slot);
  return slot;
}

void CountedSet::Shard::resize(std::size_t capacity) {
  Shard resized{std::vector<std::uint64_t>(capacity), std::vector<std::uint32_t>(capacity), size};
  for (std::size_t old = 0; old < keys.size(); ++old) {
    if (counts[old] == 0) continue;
    const std::size_t slot = resized.slot_of(keys[old]);
    resized.keys[slot] = keys[old];
    resized.counts[slot] = counts[old];
  }
  *this = std::move(resized);
}

void CountedSet::add(std::uint64_t key) {
  Shard& shard = shards_[shard_of(key)];
  if (shard.size * 4 >= shard.keys.size() * 3) shard.resize(std::max(min_capacity, shard.keys.size() * 2));
  const std::size_t slot = shard.slot_of(key);
  shard.keys[slot] = key;
  if (shard.counts[slot]++ == 0) ++shard.size;
}

void CountedSet::remove(std::uint64_t key) {
  Shard& shard = shards_[shard_of(key)];
  std::size_t hole = shard.slot_of(key);
  if (--shard.counts[hole] > 0) return;
  --shard.size;
  // A key that was pushed past the hole moves into it, or a search would stop short.
  const std::size_t mask = shard.keys.size() - 1;
  for (std::size_t slot = shard.after(hole); shard.counts[slot] > 0; slot = shard.after(slot)) {
    if (((slot - shard.home_of(shard.keys[slot])) & mask) < ((slot - hole) & mask)) continue;
    shard.keys[hole] = shard.keys[slot];
    shard.counts[hole] = std::exchange(shard.counts[slot], 0);
    hole = slot;
  }
  if (shard.keys.size() > min_capacity && shard.size * 4 < shard.keys.size()) shard.resize(shard.keys.size() / 2);
}

}  // namespace penstock::redaction
