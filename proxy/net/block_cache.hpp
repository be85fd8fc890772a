#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace penstock::net {

/// Null if memory is short. A block comes from malloc, so `realloc` and `free` take it too, on any thread.
void* allocate_block(std::size_t size) noexcept;
/// For any block from malloc, or null.
void free_block(void* block) noexcept;
/// Quicker, for a block that `allocate_block` gave for this size.
void free_block(void* block, std::size_t size) noexcept;

/// While it lives, the blocks that its thread frees are kept for that thread to use again, up to a bound. An exchange
/// takes about a hundred, and malloc's own cache holds only seven of a size and none over 1 KiB.
class BlockCache {
 public:
  // With no cache, a sanitizer sees every use of a block that was freed.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  static constexpr bool is_enabled = false;
#else
  static constexpr bool is_enabled = true;
#endif
  static constexpr std::size_t max_kept_bytes = 4 * 1024 * 1024;

  BlockCache();
  BlockCache(const BlockCache&) = delete;
  ~BlockCache();

 private:
  friend void* allocate_block(std::size_t) noexcept;
  friend void free_block(void*) noexcept;
  friend void free_block(void*, std::size_t) noexcept;

  static constexpr std::size_t shelf_count = 384;

  std::uintptr_t seal_for(const void* block) const;
  void* take(std::size_t shelf);
  void keep(void* block, std::size_t shelf);
  void free_a_large_block();
  void free_all();

  std::array<void*, shelf_count> first_on_{};
  std::size_t kept_bytes_ = 0;
  std::uintptr_t key_ = 0;
};

}  // namespace penstock::net
