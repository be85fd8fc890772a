#include "proxy/net/block_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

#include <malloc.h>

namespace penstock::net {
namespace {

// A shelf holds blocks of one size. The small sizes are those that malloc rounds to anyway.
constexpr std::size_t smallest = 24;
constexpr std::size_t small_step = 16;
constexpr std::size_t small_shelves = 256;
constexpr std::size_t large_step = 512;
constexpr std::size_t largest_small = smallest + small_step * small_shelves;

constexpr std::size_t size_on(std::size_t shelf) {
  if (shelf <= small_shelves) return smallest + small_step * shelf;
  return largest_small + large_step * (shelf - small_shelves);
}

/// The last shelf whose size is no more than this, which is at least `smallest`.
constexpr std::size_t shelf_within(std::size_t size) {
  if (size <= largest_small) return (size - smallest) / small_step;
  return small_shelves + (size - largest_small) / large_step;
}

/// The first shelf whose size is at least this.
constexpr std::size_t shelf_for(std::size_t size) { return size <= smallest ? 0 : shelf_within(size - 1) + 1; }

/// How a kept block starts. Like malloc's own, it is made so that a bug elsewhere stops the program.
struct Label {
  std::uintptr_t masked_next;  // So that a stray write cannot choose the next block.
  std::uintptr_t seal;         // Shows a second free.
};
static_assert(sizeof(Label) <= smallest);

std::uintptr_t mask_for(const void* block) { return reinterpret_cast<std::uintptr_t>(block) >> 12U; }

Label label_of(const void* block) {
  Label label{};
  std::memcpy(&label, block, sizeof label);
  return label;
}

/// With many requests at once, a kept block has left the processor's cache by the time that it is used again.
/// Unless this is inlined early, g++ takes it for a function with no effect, and drops the call.
[[gnu::always_inline]] inline void prefetch(const void* block, std::size_t size) {
  constexpr std::size_t line_size = 64;
  constexpr std::size_t most = 1024;
  // A block may start late in a line, and so reach one more.
  const std::size_t reach = std::min(size, most) + line_size - alignof(std::max_align_t);
  for (std::size_t at = 0; at < reach && block != nullptr; at += line_size)
    __builtin_prefetch(static_cast<const char*>(block) + at, 1);
}

constinit thread_local BlockCache* cache = nullptr;

}  // namespace

BlockCache::BlockCache() {
  std::random_device random;
  key_ = std::uniform_int_distribution<std::uintptr_t>()(random);
  cache = is_enabled ? this : nullptr;
}

BlockCache::~BlockCache() {
  cache = nullptr;
  free_all();
}

/// Secret, so that no peer's bytes look like it, and tied to the block, so that no copy of it does.
inline std::uintptr_t BlockCache::seal_for(const void* block) const {
  return key_ ^ reinterpret_cast<std::uintptr_t>(block);
}

inline void* BlockCache::take(std::size_t shelf) {
  void* const block = first_on_[shelf];
  const Label label = label_of(block);
  const std::uintptr_t next = label.masked_next ^ mask_for(block);
  if (label.seal != seal_for(block) || next % alignof(std::max_align_t) != 0) std::abort();
  std::memset(block, 0, sizeof label);
  std::memcpy(static_cast<void*>(&first_on_[shelf]), &next, sizeof next);
  kept_bytes_ -= size_on(shelf);
  prefetch(first_on_[shelf], size_on(shelf));
  return block;
}

inline void BlockCache::keep(void* block, std::size_t shelf) {
  if (label_of(block).seal == seal_for(block)) std::abort();
  // Starting afresh lets the sizes follow the traffic, and lets malloc join its free space again.
  if (kept_bytes_ + size_on(shelf) > max_kept_bytes) free_all();
  const Label label{reinterpret_cast<std::uintptr_t>(first_on_[shelf]) ^ mask_for(block), seal_for(block)};
  std::memcpy(block, &label, sizeof label);
  first_on_[shelf] = block;
  kept_bytes_ += size_on(shelf);
}

void BlockCache::free_all() {
  for (std::size_t shelf = 0; shelf < shelf_count; ++shelf) {
    while (first_on_[shelf] != nullptr) std::free(take(shelf));
  }
}

/// malloc can then use its pages for another size, where it would have touched new ones.
void BlockCache::free_a_large_block() {
  for (std::size_t shelf = shelf_count - 1; shelf > small_shelves; --shelf) {
    if (first_on_[shelf] != nullptr) return std::free(take(shelf));
  }
}

void* allocate_block(std::size_t size) noexcept {
  const std::size_t shelf = shelf_for(size);
  if (!BlockCache::is_enabled || shelf >= BlockCache::shelf_count) return std::malloc(size);
  if (cache != nullptr && cache->first_on_[shelf] != nullptr) return cache->take(shelf);
  if (cache != nullptr && shelf > small_shelves) cache->free_a_large_block();
  return std::malloc(size_on(shelf));
}

void free_block(void* block) noexcept {
  const std::size_t size = cache != nullptr ? malloc_usable_size(block) : 0;
  if (size < smallest || shelf_within(size) >= BlockCache::shelf_count) return std::free(block);
  cache->keep(block, shelf_within(size));
}

void free_block(void* block, std::size_t size) noexcept {
  if (cache == nullptr || block == nullptr || size > largest_small) return free_block(block);
  cache->keep(block, shelf_for(size));
}

}  // namespace penstock::net
