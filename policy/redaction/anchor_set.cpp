#include "policy/redaction/anchor_set.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/runs.hpp"

namespace penstock::redaction {
namespace {

using PairLanes = std::uint16_t __attribute__((vector_size(16)));

constexpr std::size_t block_size = 8;
constexpr std::size_t lag = 6;          // A literal is reported at its fourth pair.
constexpr unsigned pair_mask = 0x3F7F;  // Few bits, to keep the table in the cache.
constexpr unsigned slot_bits = 11;

std::size_t slot_of(ByteLanes bytes) {
  return (static_cast<std::uint32_t>(std::bit_cast<WordLanes>(bytes)[0] << 8U) * 0x9E3779B1U) >> (32 - slot_bits);
}

/// Zeros stand for what is past the end.
std::uint64_t block_at(std::string_view text, std::size_t at) {
  if (at + block_size <= text.size()) return load<std::uint64_t>(text.data() + at);
  std::uint64_t block = 0;
  for (std::size_t i = text.size(); i > at; --i) block = block << 8U | static_cast<std::uint8_t>(text[i - 1]);
  return block;
}

ByteLanes lanes_at(std::string_view text, std::size_t at) {
  return std::bit_cast<ByteLanes>(WordLanes{block_at(text, at), block_at(text, at + block_size)});
}

std::size_t slot_of(std::string_view text) { return slot_of(lanes_at(text, 0)); }

std::uint32_t first_lanes(std::size_t count) { return (1U << std::min(count, lane_count)) - 1; }

/// A short literal allows any bytes after it, so it shares a group only with others as short. A group passes
/// any mixture of its literals' pairs, so those that start like a word, whose pairs are common, are kept from the rest.
unsigned group_of(std::string_view text) {
  constexpr std::array<unsigned, 8> first_group_of_size = {0, 0, 0, 0, 2, 4, 4, 6};
  const bool starts_like_word = std::ranges::all_of(text.substr(0, 3), [](char c) { return c >= 'a' || c == '_'; });
  return first_group_of_size[std::min<std::size_t>(text.size(), 7)] + (starts_like_word ? 1 : 0);
}

/// For an AnchorFilter, which mixes nothing up and only needs groups of much the same size.
unsigned filter_group_of(std::string_view text) {
  constexpr std::array<unsigned, 8> first_group_of_size = {0, 0, 0, 0, 2, 4, 5, 6};
  const std::size_t size = std::min(text.size(), AnchorFilter::reach);
  return first_group_of_size[size] + (size == 5 || size == 6 ? 0 : slot_of(text) % 2);
}

template <int by>
PairLanes shifted(std::uint64_t entry) {
  return __builtin_shufflevector(PairLanes{}, std::bit_cast<PairLanes>(WordLanes{entry, 0}), 8 - by, 9 - by, 10 - by,
                                 11 - by, 12 - by, 13 - by, 14 - by, 15 - by);
}

}  // namespace

AnchorSet::AnchorSet(std::vector<Anchor> anchors) : slot_starts_((1U << slot_bits) + 1) {
  if (mark_ == nullptr) ruled_out_by_.assign(pair_mask + 1, ~0ULL);
  std::ranges::sort(anchors, {}, [](const Anchor& anchor) { return slot_of(anchor.text); });
  std::uint64_t allowed_for_all = 0;
  for (const Anchor& anchor : anchors) {
    heads_.push_back({lanes_at(anchor.text, 0), first_lanes(anchor.text.size()), anchor});
    ++slot_starts_[slot_of(anchor.text) + 1];
    if (mark_ != nullptr) {
      filter_.add(anchor.text, filter_group_of(anchor.text));
    } else {
      for (const unsigned alignment : {0U, 1U}) allow(anchor.text, group_of(anchor.text), alignment, allowed_for_all);
    }
  }
  std::partial_sum(slot_starts_.begin(), slot_starts_.end(), slot_starts_.begin());
  for (std::uint64_t& entry : ruled_out_by_) entry &= ~allowed_for_all;
}

void AnchorSet::allow(std::string_view text, unsigned group, unsigned alignment, std::uint64_t& allowed_for_all) {
  const auto choices_at = [&](std::size_t at) -> std::pair<unsigned, unsigned> {
    if (at < alignment || at - alignment >= text.size()) return {0, 0x7F};
    const auto byte = static_cast<std::uint8_t>(text[at - alignment]);
    return {byte, byte};
  };
  for (std::size_t pair = 0; pair < block_size / 2; ++pair) {
    const std::uint64_t bit = 1ULL << ((3 - pair) * 16 + alignment * 8ULL + group);
    if (pair * 2 >= alignment + text.size()) {
      allowed_for_all |= bit;
      continue;
    }
    const auto [first_low, first_high] = choices_at(pair * 2);
    const auto [second_low, second_high] = choices_at(pair * 2 + 1);
    for (unsigned first = first_low; first <= first_high; ++first) {
      for (unsigned second = second_low; second <= second_high; ++second) {
        ruled_out_by_[(first | second << 8U) & pair_mask] &= ~bit;
      }
    }
  }
}

void AnchorSet::find(std::string_view text, std::vector<Sighting>& found) const {
  found.clear();
  if (text.size() < min_size) return;
  if (mark_ == nullptr) return find_by_pairs(text, found);
  for_each_marked_word(
      text, [&](std::string_view rest, std::span<std::uint64_t> bits) { mark_(rest, filter_, bits); },
      [&](std::size_t at, std::uint64_t word) {
        if (word != 0) confirm(text, at, word, found);
      });
}

void AnchorSet::find_by_pairs(std::string_view text, std::vector<Sighting>& found) const {
  const std::uint64_t* table = ruled_out_by_.data();
  const auto sum_of = [table](std::uint64_t block) {
    block &= pair_mask * 0x0001000100010001ULL;
    const auto low = static_cast<std::uint32_t>(block);
    const auto high = static_cast<std::uint32_t>(block >> 32U);
    return std::bit_cast<WordLanes>(shifted<0>(table[low & 0xFFFFU]) | shifted<1>(table[low >> 16U]) |
                                    shifted<2>(table[high & 0xFFFFU]) | shifted<3>(table[high >> 16U]));
  };
  WordLanes previous = {0, ~0ULL >> 16U};  // Nothing starts before the text.
  const auto step = [&](std::uint64_t first_block, std::uint64_t second_block,
                        std::size_t at) __attribute__((always_inline)) {
    // Half of each block's sum is about the next block.
    const WordLanes first = sum_of(first_block);
    const WordLanes second = sum_of(second_block);
    const WordLanes ruled_out = first | __builtin_shufflevector(std::exchange(previous, second), second, 1, 2);
    const std::uint16_t candidates = ~bits_of_lanes(std::bit_cast<ByteLanes>(ruled_out) == 0xFF);
    if (candidates != 0) [[unlikely]] {
      confirm(text, at - lag, candidates, found);
    }
  };
  std::size_t at = 0;
#pragma GCC unroll 2
  for (; at + 2 * block_size <= text.size(); at += 2 * block_size) {
    step(load<std::uint64_t>(text.data() + at), load<std::uint64_t>(text.data() + at + block_size), at);
  }
  for (; at < text.size() + lag; at += 2 * block_size) step(block_at(text, at), block_at(text, at + block_size), at);
}

[[gnu::flatten]] void AnchorSet::confirm(std::string_view text, std::size_t at, std::uint64_t candidates,
                                         std::vector<Sighting>& found) const {
  const Head* const heads = heads_.data();
  const std::uint32_t* const slot_starts = slot_starts_.data();
  for (; candidates != 0; candidates &= candidates - 1) {
    const std::size_t offset = at + std::countr_zero(candidates);
    ByteLanes bytes;
    std::uint32_t lanes = first_lanes(lane_count);
    if (offset + lane_count <= text.size()) [[likely]] {
      bytes = load<ByteLanes>(text.data() + offset);
    } else {
      if (offset + min_size > text.size()) return;
      bytes = lanes_at(text, offset);
      lanes = first_lanes(text.size() - offset);
    }
    const std::size_t slot = slot_of(bytes);
    const Head* const end = heads + slot_starts[slot + 1];
    for (const Head* head = heads + slot_starts[slot]; head != end; ++head) {
      if ((bits_of_lanes(bytes == head->bytes) & lanes & head->lanes) != head->lanes) continue;
      if (head->anchor.text.size() > lane_count && !text.substr(offset).starts_with(head->anchor.text)) continue;
      Sighting& sighting = found.emplace_back();
      sighting.offset = offset;
      sighting.owner = head->anchor.owner;
    }
  }
}

}  // namespace penstock::redaction
