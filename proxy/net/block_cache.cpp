#include "proxy/net/block_cache.hpp"

#include <cstdlib>
#include <cstring>

#include <malloc.h>

namespace penstock::net {
namespace {

// With no cache, a sanitizer sees every use of a block that was freed.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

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

/// A link is stored mixed with its own address, as malloc's are, so that a stray write cannot choose the next block.
std::uintptr_t mask_for(const void* block) { return reinterpret_cast<std::uintptr_t>(block) >> 12U; }

constinit thread_local BlockCache* cache = nullptr;

}  // namespace

BlockCache::BlockCache() { cache = is_sanitized ? nullptr : this; }

BlockCache::~BlockCache() {
  cache = nullptr;
  free_all();
}

inline void* BlockCache::take(std::size_t shelf) {
  void* const block = first_on_[shelf];
  std::uintptr_t link = 0;
  std::memcpy(&link, block, sizeof link);
  link ^= mask_for(block);
  if (link % alignof(std::max_align_t) != 0) std::abort();
  std::memcpy(static_cast<void*>(&first_on_[shelf]), &link, sizeof link);
  kept_bytes_ -= size_on(shelf);
  return block;
}

inline void BlockCache::keep(void* block, std::size_t shelf) {
  if (block == first_on_[shelf]) std::abort();  // Freed twice.
  // Starting afresh lets the sizes follow the traffic, and lets malloc join its free space again.
  if (kept_bytes_ + size_on(shelf) > max_kept_bytes) free_all();
  const std::uintptr_t link = reinterpret_cast<std::uintptr_t>(first_on_[shelf]) ^ mask_for(block);
  std::memcpy(block, &link, sizeof link);
  first_on_[shelf] = block;
  kept_bytes_ += size_on(shelf);
}

void BlockCache::free_all() {
  for (std::size_t shelf = 0; shelf < shelf_count; ++shelf) {
    while (first_on_[shelf] != nullptr) std::free(take(shelf));
  }
}

void* allocate_block(std::size_t size) noexcept {
  const std::size_t shelf = shelf_for(size);
  if (is_sanitized || shelf >= BlockCache::shelf_count) return std::malloc(size);
  return cache != nullptr && cache->first_on_[shelf] != nullptr ? cache->take(shelf) : std::malloc(size_on(shelf));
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
