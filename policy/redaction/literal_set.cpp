#include "policy/redaction/literal_set.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

namespace penstock::redaction {
namespace {

constexpr std::ptrdiff_t sample_size = sizeof(std::uint64_t);
constexpr std::ptrdiff_t stride = LiteralSet::min_size - sample_size + 1;

// One sample in 256 passes the filter by chance, until it reaches a size that would fall out of the cache.
constexpr std::size_t filter_bits_per_anchor = 256;
constexpr std::size_t min_filter_bits = 1U << 12U;
constexpr std::size_t max_filter_bits = 1U << 23U;

/// Odd, so that multiplying by it maps different samples to different hashes.
std::uint64_t random_key() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device) | 1U;
}

}  // namespace

LiteralSet::LiteralSet(const std::vector<Secret>& literals) : key_(random_key()) {
  for (const Secret& literal : literals) {
    if (literal.size() < min_size) continue;
    const char* last_sample = literal.reveal().data() + literal.size() - sample_size;
    for (std::uint32_t after = 0; after < stride; ++after) {
      anchors_.push_back({hash_at(last_sample - after), static_cast<std::uint32_t>(literals_.size()), after});
    }
    literals_.push_back(literal);
    longest_ = std::max(longest_, literal.size());
  }
  std::ranges::sort(anchors_, [](const Anchor& a, const Anchor& b) {
    return a.hash != b.hash ? a.hash < b.hash : a.bytes_after > b.bytes_after;
  });

  const std::size_t bits =
      std::bit_ceil(std::clamp(anchors_.size() * filter_bits_per_anchor, min_filter_bits, max_filter_bits));
  filter_shift_ = 64 - std::countr_zero(bits);
  filter_.resize(bits / 64);
  for (const Anchor& anchor : anchors_) {
    const std::uint64_t bit = anchor.hash >> filter_shift_;
    filter_[bit / 64] |= std::uint64_t{1} << (bit % 64);
  }
}

std::uint64_t LiteralSet::hash_at(const char* bytes) const {
  std::uint64_t sample = 0;
  std::memcpy(&sample, bytes, sizeof sample);
  return sample * key_;
}

LiteralSet::Search::Search(const LiteralSet& set, std::string_view text)
    : set_(set), text_(text), sample_(set.anchors_.empty() ? 0 : std::ssize(text) - sample_size + stride) {}

std::optional<LiteralSet::Match> LiteralSet::Search::next() {
  while (candidate_ != candidates_end_ || next_sample()) {
    const Anchor& anchor = *candidate_++;
    const Secret& literal = set_.literals_[anchor.literal];
    const auto end = static_cast<std::size_t>(sample_ + sample_size) + anchor.bytes_after;
    if (end > text_.size() || end < literal.size()) continue;
    const std::size_t begin = end - literal.size();
    if (literal.matches(text_.substr(begin, literal.size()))) return Match{begin, end};
  }
  return std::nullopt;
}

bool LiteralSet::Search::next_sample() {
  const std::uint64_t* filter = set_.filter_.data();
  const unsigned shift = set_.filter_shift_;
#pragma GCC unroll 4
  for (std::ptrdiff_t offset = sample_ - stride; offset >= 0; offset -= stride) {
    const std::uint64_t hash = set_.hash_at(text_.data() + offset);
    const std::uint64_t bit = hash >> shift;
    if (((filter[bit / 64] >> (bit % 64)) & 1U) == 0) [[likely]] {
      continue;
    }
    const auto candidates = std::ranges::equal_range(set_.anchors_, hash, {}, &Anchor::hash);
    if (candidates.empty()) continue;
    sample_ = offset;
    candidate_ = candidates.data();
    candidates_end_ = candidate_ + candidates.size();
    return true;
  }
  sample_ = 0;
  return false;
}

}  // namespace penstock::redaction
