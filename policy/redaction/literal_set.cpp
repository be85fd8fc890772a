#include "policy/redaction/literal_set.hpp"

#include <algorithm>
#include <mutex>
#include <random>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/runs.hpp"
#include "policy/redaction/spellings.hpp"

namespace penstock::redaction {
namespace {

using Filter = LiteralSet::Filter;
using Key = LiteralSet::Key;

/// A spelling of this size has its last `stride` samples in the filter, so a search with this stride cannot miss it.
struct Tier {
  std::size_t least_size;
  std::size_t sample_size;
  std::size_t stride;
};
constexpr std::array<Tier, LiteralSet::tier_count> tiers{
    {{LiteralSet::min_size, 8, 5}, {17, 8, 10}, {24, 16, 9}, {40, 16, 20}}};
static_assert(std::ranges::all_of(tiers,
                                  [](Tier tier) { return tier.least_size >= tier.sample_size + tier.stride - 1; }));

/// Nearly every key is made of these, in each of its spellings, and most text has few long runs of them. While that
/// holds for all the secrets, only such runs are sampled. So the time tells whether it holds, and no more than that.
constexpr auto is_token_byte = [](auto c) {
  return either(in_range(static_cast<decltype(c)>(c | 0x20), 'a', 'z'), in_range(c, '-', ':'), c == '+', c == '=',
                c == '_', c == '|', c == '~');
};
constexpr ByteSet token_bytes = ByteSet::of(is_token_byte);
/// In a shorter text, finding the runs costs more than it saves.
constexpr std::size_t min_size_for_runs = 256;

constexpr std::size_t min_filter_words = 2048;
constexpr std::size_t words_per_renewal_step = 16384;
constexpr int secrets_per_renewal_step = 8;

std::size_t tier_of(std::size_t size) {
  return std::ranges::count_if(tiers, [&](Tier tier) { return tier.least_size <= size; }) - 1;
}

Key random_key() {
  std::random_device device;
  std::uniform_int_distribution<std::uint64_t> any;
  return {any(device), any(device)};
}

std::uint64_t mix(std::uint64_t first, std::uint64_t second, Key key) {
  const auto product = static_cast<unsigned __int128>(first ^ key[0]) * (second ^ key[1]);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

std::uint64_t hash_of_sample(const char* end, std::size_t size, Key key) {
  return mix(load<std::uint64_t>(end - 8), size > 8 ? load<std::uint64_t>(end - 16) : 0, key);
}

std::uint64_t digest_of(std::string_view text, Key key) {
  std::uint64_t digest = text.size();
  for (std::size_t at = 0; at + 8 < text.size(); at += 8) digest = mix(load<std::uint64_t>(&text[at]), digest, key);
  return mix(load<std::uint64_t>(&text[text.size() - 8]), digest, key);
}

std::uint64_t end_of(std::string_view spelling, Key key) {
  const std::uint64_t hash =
      hash_of_sample(spelling.data() + spelling.size(), tiers[tier_of(spelling.size())].sample_size, key);
  return (hash & ~CountedSet::value_mask) | spelling.size();
}

// A hash's top half chooses a word of the filter, and its low bits choose three bits in that.
std::size_t word_of(std::uint64_t hash, std::size_t words) { return (hash >> 32U) * words >> 32U; }
std::uint64_t bits_of(std::uint64_t hash) {
  return 1ULL << (hash & 63U) | 1ULL << ((hash >> 8U) & 63U) | 1ULL << ((hash >> 16U) & 63U);
}

std::uint64_t read(const std::uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

bool passes(const Filter& filter, std::uint64_t hash) {
  return (~read(filter[word_of(hash, filter.size())]) & bits_of(hash)) == 0;
}

void let_pass(Filter& filter, std::uint64_t hash) {
  // Only one thread writes, and a locked instruction would keep the cache misses from overlapping.
  std::uint64_t& word = filter[word_of(hash, filter.size())];
  __atomic_store_n(&word, word | bits_of(hash), __ATOMIC_RELAXED);
}

/// A filter passes this if one of its spellings is not all token bytes.
std::uint64_t mark_of_other_bytes(Key key) { return mix(0, 1, key); }

/// Returns how many samples that took.
std::size_t let_pass(Filter& filter, std::string_view spelling, Key key) {
  const Tier tier = tiers[tier_of(spelling.size())];
  for (std::size_t after = 0; after < tier.stride; ++after) {
    let_pass(filter, hash_of_sample(spelling.data() + spelling.size() - after, tier.sample_size, key));
  }
  if (find_byte(spelling, 0, [](auto c) { return is_token_byte(c) == 0; }) < spelling.size()) {
    let_pass(filter, mark_of_other_bytes(key));
  }
  return tier.stride;
}

std::vector<Secret> findable_spellings(const Secret& secret) {
  if (secret.size() < LiteralSet::min_size) return {};
  std::vector<Secret> spellings = spellings_of(secret);
  std::erase_if(spellings, [](const Secret& each) { return each.size() < LiteralSet::min_size; });
  return spellings;
}

}  // namespace

LiteralSet::LiteralSet() : key_(random_key()), filter_(std::make_shared<Filter>(min_filter_words)) {}

LiteralSet::Handle LiteralSet::add(const Secret& secret) {
  const auto added = secrets_.insert(secrets_.end(), secret);
  for (const Secret& each : findable_spellings(secret)) {
    const std::string_view spelling = each.reveal();
    const std::size_t samples = let_pass(*filter_, spelling, key_);
    samples_ += samples;
    samples_in_filter_ += samples;
    ++count_in_tier_[tier_of(spelling.size())];
    const std::lock_guard lock(mutex_);
    ends_.add(end_of(spelling, key_));
    digests_.add(digest_of(spelling, key_));
  }
  renew_filter_a_little();
  return added;
}

void LiteralSet::remove(Handle secret) {
  for (const Secret& each : findable_spellings(*secret)) {
    const std::string_view spelling = each.reveal();
    samples_ -= tiers[tier_of(spelling.size())].stride;
    --count_in_tier_[tier_of(spelling.size())];
    const std::lock_guard lock(mutex_);
    ends_.remove(end_of(spelling, key_));
    digests_.remove(digest_of(spelling, key_));
  }
  if (next_filter_ && not_in_next_ == secret) ++not_in_next_;
  secrets_.erase(secret);
  renew_filter_a_little();
}

void LiteralSet::renew_filter_a_little() {
  if (!next_filter_) {
    // A new filter has two samples to a word.
    const std::size_t words = std::max(min_filter_words, samples_ / 2);
    const bool is_crowded = samples_in_filter_ > 4 * filter_->size();
    const bool is_wasteful = 3 * filter_->size() > 4 * words;
    if (!is_crowded && !is_wasteful) return;
    next_filter_ = std::make_shared<Filter>();
    next_filter_->reserve(next_filter_words_ = words);
    samples_in_next_ = 0;
    not_in_next_ = secrets_.begin();
  }
  next_filter_->resize(std::min(next_filter_words_, next_filter_->size() + words_per_renewal_step));
  if (next_filter_->size() < next_filter_words_) return;
  for (int n = 0; n < secrets_per_renewal_step && not_in_next_ != secrets_.end(); ++n, ++not_in_next_) {
    for (const Secret& each : findable_spellings(*not_in_next_))
      samples_in_next_ += let_pass(*next_filter_, each.reveal(), key_);
  }
  if (not_in_next_ != secrets_.end()) return;
  filter_ = std::move(next_filter_);
  samples_in_filter_ = samples_in_next_;
}

template <std::size_t tier>
void LiteralSet::find_from_tier(std::string_view text, const Filter& filter, Hits& hits) const {
  const std::uint64_t* words = filter.data();
  const std::size_t word_count = filter.size();
  const Key key = key_;
  const auto sample = [&](std::size_t begin, std::size_t last_end) {
#pragma GCC unroll 2
    for (std::size_t end = begin + tiers[tier].least_size; end <= last_end; end += tiers[tier].stride) {
      const std::uint64_t hash = hash_of_sample(text.data() + end, tiers[tier].sample_size, key);
      const std::uint64_t word = read(words[word_of(hash, word_count)]);
      if (((word >> (hash & 63U)) & 1U) == 0) [[likely]] {
        continue;
      }
      if ((~word & bits_of(hash)) == 0) confirm(text, end, tier, filter, hits);
    }
  };
  if (text.size() < min_size_for_runs || passes(filter, mark_of_other_bytes(key))) return sample(0, text.size());
  for_each_run(text, token_bytes, tiers[tier].least_size, sample);
}

void LiteralSet::find(std::string_view text, const Filter& filter, Hits& hits) const {
  // A pass serves the later tier with the same size of sample too.
  if (count_in_tier_[0] > 0) {
    find_from_tier<0>(text, filter, hits);
  } else if (count_in_tier_[1] > 0) {
    find_from_tier<1>(text, filter, hits);
  }
  if (count_in_tier_[2] > 0) {
    find_from_tier<2>(text, filter, hits);
  } else if (count_in_tier_[3] > 0) {
    find_from_tier<3>(text, filter, hits);
  }
}

/// Tries each end from this sample's up to the next one's.
void LiteralSet::confirm(std::string_view text, std::size_t sample_end, std::size_t tier, const Filter& filter,
                         Hits& hits) const {
  for (std::size_t end = sample_end; end < sample_end + tiers[tier].stride && end <= text.size(); ++end) {
    const std::uint64_t hash = hash_of_sample(text.data() + end, tiers[tier].sample_size, key_);
    if (!passes(filter, hash)) continue;
    const std::shared_lock lock(mutex_);
    ends_.for_each_value(hash, [&](std::size_t size) {
      if (size <= end && digests_.contains(digest_of(text.substr(end - size, size), key_)))
        hits.push_back({end - size, end, end});
    });
  }
}

}  // namespace penstock::redaction
