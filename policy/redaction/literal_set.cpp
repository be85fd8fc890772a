#include "policy/redaction/literal_set.hpp"

#include <algorithm>
#include <mutex>
#include <random>

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t sample_size = sizeof(std::uint64_t);

/// A literal of this size has this many anchors, so a search with this stride cannot miss it.
struct Tier {
  std::size_t least_size;
  std::size_t stride;
};
// The last tier leaves a literal's first 13 bytes out of its anchors, since keys of one vendor start alike.
constexpr std::array<Tier, LiteralSet::tier_count> tiers{{{LiteralSet::min_size, 5}, {17, 10}, {40, 20}}};
static_assert(std::ranges::all_of(tiers, [](Tier tier) { return tier.least_size >= sample_size + tier.stride - 1; }));

constexpr std::size_t many_anchors = 64 * 1024;  // Past this, the last tier is not worth its memory.
constexpr std::size_t min_filter_words = 2048;

/// Odd, so that multiplying by it maps different samples to different hashes.
std::uint64_t random_key() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device) | 1U;
}

// The top bits of a product are the best mixed. They choose the word, and those below them three bits in it.
unsigned shift_for(const LiteralSet::Filter& filter) { return 64 - std::countr_zero(filter.size()); }
std::uint64_t bits_of(std::uint64_t hash) {
  return 1ULL << ((hash >> 36U) & 63U) | 1ULL << ((hash >> 30U) & 63U) | 1ULL << ((hash >> 24U) & 63U);
}

void let_pass(LiteralSet::Filter& filter, std::uint64_t hash) {
  filter[hash >> shift_for(filter)].fetch_or(bits_of(hash), std::memory_order_relaxed);
}

std::size_t tier_for(const Secret& literal, std::size_t anchors_so_far) {
  const std::size_t best =
      std::ranges::count_if(tiers, [&](Tier tier) { return tier.least_size <= literal.size(); }) - 1;
  return anchors_so_far < many_anchors ? best : std::min(best, tiers.size() - 2);
}

}  // namespace

LiteralSet::LiteralSet() : key_(random_key()) { replace_filter(); }

std::uint64_t LiteralSet::hash_of(const Anchor& anchor) const {
  return load<std::uint64_t>(&last_bytes(anchor.literal->reveal(), sample_size + anchor.bytes_after).front()) * key_;
}

void LiteralSet::replace_filter() {
  const std::size_t words = std::bit_ceil(std::max(min_filter_words, anchors_.size() * 3 / 2));
  filter_ = std::make_shared<Filter>(words);
  for (const auto& [hash, anchor] : anchors_) let_pass(*filter_, hash);
  room_in_filter_ = (words - anchors_.size()) / tiers.back().stride;
}

LiteralSet::Handle LiteralSet::add(Secret literal) {
  if (room_in_filter_ == 0) replace_filter();
  --room_in_filter_;
  const std::lock_guard lock(mutex_);
  const std::size_t tier = tier_for(literal, anchors_.size());
  literals_.push_front({std::move(literal), tier});
  ++count_in_tier_[tier];
  for (Anchor anchor{&literals_.front().bytes, 0}; anchor.bytes_after < tiers[tier].stride; ++anchor.bytes_after) {
    let_pass(*filter_, anchors_.emplace(hash_of(anchor), anchor)->first);
  }
  return literals_.begin();
}

void LiteralSet::remove(Handle literal) {
  const std::lock_guard lock(mutex_);
  const std::size_t tier = literal->tier;
  --count_in_tier_[tier];
  for (Anchor anchor{&literal->bytes, 0}; anchor.bytes_after < tiers[tier].stride; ++anchor.bytes_after) {
    const auto [first, last] = anchors_.equal_range(hash_of(anchor));
    anchors_.erase(std::find_if(first, last, [&](const auto& each) { return each.second.literal == anchor.literal; }));
  }
  literals_.erase(literal);
}

void LiteralSet::find(std::string_view text, const Filter& filter, Hits& hits) const {
  std::size_t tier = 0;
  while (tier + 1 < tier_count && count_in_tier_[tier] == 0) ++tier;
  const auto [least_size, stride] = tiers[tier];
  if (text.size() < least_size) return;
  const std::atomic<std::uint64_t>* words = filter.data();
  const unsigned shift = shift_for(filter);
  const std::uint64_t key = key_;
#pragma GCC unroll 4
  for (std::size_t end = least_size; end <= text.size(); end += stride) {
    const std::uint64_t hash = load<std::uint64_t>(text.data() + end - sample_size) * key;
    const std::uint64_t word = words[hash >> shift].load(std::memory_order_relaxed);
    if (((word >> ((hash >> 36U) & 63U)) & 1U) == 0) [[likely]] {
      continue;
    }
    if ((~word & bits_of(hash)) == 0) confirm(text, end, hash, hits);
  }
}

void LiteralSet::confirm(std::string_view text, std::size_t sample_end, std::uint64_t hash, Hits& hits) const {
  const std::shared_lock lock(mutex_);
  for (auto [each, last] = anchors_.equal_range(hash); each != last; ++each) {
    const Secret& literal = *each->second.literal;
    const std::size_t end = sample_end + each->second.bytes_after;
    if (end > text.size() || end < literal.size()) continue;
    const std::size_t begin = end - literal.size();
    if (literal.matches(text.substr(begin, literal.size()))) hits.push_back({begin, end, end});
  }
}

}  // namespace penstock::redaction
