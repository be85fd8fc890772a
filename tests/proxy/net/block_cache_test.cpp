#include "proxy/net/block_cache.hpp"

#include <csignal>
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

TEST(BlockCache, ABlockServesEverySizeOfItsShelfWhicheverThreadMadeIt) {
  if (!BlockCache::is_enabled) GTEST_SKIP() << "sanitizer builds have no cache";
  const BlockCache cache;
  void* block = nullptr;
  std::thread([&] { block = allocate_block(60'000); }).join();
  free_block(block, 60'000);
  void* const from_malloc = std::malloc(60'000);
  void* const again = allocate_block(60'100);
  EXPECT_EQ(again, block);
  EXPECT_GE(malloc_usable_size(again), 60'100U);
  free_block(again);
  std::free(from_malloc);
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

TEST(BlockCache, LargeBlocksOfManySizesInTurnAreNotAllKept) {
  const BlockCache cache;
  const std::size_t before = mallinfo2().uordblks;
  for (std::size_t size = 10'000; size <= 60'000; size += 1000) free_block(allocate_block(size), size);
  EXPECT_LT(mallinfo2().uordblks, before + 2 * std::size_t{60'000});
}

TEST(BlockCacheDeathTest, FreeingTwiceStopsTheProgram) {
  if (!BlockCache::is_enabled) GTEST_SKIP() << "sanitizer builds have no cache";
  const auto free_twice = [] {
    const BlockCache cache;
    void* const first = allocate_block(100);
    void* const second = allocate_block(100);
    for (void* block : {first, second, first}) free_block(block, 100);
    std::_Exit(0);  // Before malloc gets them back and notices.
  };
  EXPECT_EXIT(free_twice(), ::testing::KilledBySignal(SIGABRT), "");
}

}  // namespace
}  // namespace penstock::net
