#include "proxy/net/block_cache.hpp"

#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <malloc.h>

namespace penstock::net {
namespace {

TEST(BlockCache, LiveBlocksAreLargeEnoughAndNeverOverlapHoweverOthersWereFreed) {
  const BlockCache cache;
  // In batches that fit the cache, so that most blocks have been used before for another size.
  for (std::size_t first = 0; first < 80'000; first += first < 5000 ? 3 : 61) {
    std::vector<char*> blocks(8);
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      const std::size_t size = first + index;
      blocks[index] = static_cast<char*>(index % 3 == 0 ? std::malloc(size + 1) : allocate_block(size));
      ASSERT_GE(malloc_usable_size(blocks[index]), size);
      std::memset(blocks[index], static_cast<char>(index), size);
    }
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      const std::size_t size = first + index;
      ASSERT_EQ(std::string_view(blocks[index], size), std::string(size, static_cast<char>(index)));
      if (index % 3 == 1) {
        free_block(blocks[index], size);
      } else {
        free_block(blocks[index]);
      }
    }
  }
}

TEST(BlockCache, ABlockFromAThreadWithNoCacheIsLargeEnoughForItsNextUse) {
  const BlockCache cache;
  for (const std::size_t size : {1U, 25U, 4000U, 4121U, 60'000U}) {
    void* block = nullptr;
    std::thread([&] { block = allocate_block(size); }).join();
    free_block(block, size);
    block = allocate_block(size + 15);
    EXPECT_GE(malloc_usable_size(block), size + 15);
    free_block(block);
  }
}

TEST(BlockCache, ABurstLeavesLittleBehindAndTheEndNothing) {
  constexpr std::size_t size = 2048;
  constexpr std::size_t overhead = 64 * 1024;
  std::vector<void*> blocks(10'000);
  const std::size_t before = mallinfo2().uordblks;
  {
    const BlockCache cache;
    for (void*& block : blocks) block = allocate_block(size);
    for (void* block : blocks) free_block(block, size);
    EXPECT_LT(mallinfo2().uordblks, before + BlockCache::max_kept_bytes + overhead);
  }
  EXPECT_LT(mallinfo2().uordblks, before + overhead);
}

TEST(BlockCacheDeathTest, FreeingTwiceStopsTheProgram) {
  const auto free_twice = [] {
    const BlockCache cache;
    void* const block = allocate_block(100);
    for (int count = 0; count < 2; ++count) free_block(block, 100);
  };
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer turns the cache off, and does not look for this itself";
#endif
  EXPECT_DEATH(free_twice(), "");
}

}  // namespace
}  // namespace penstock::net
