#include "proxy/net/frame_pool.hpp"

#include <cstring>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <malloc.h>

namespace penstock::net {
namespace {

TEST(FramePool, LiveFramesNeverOverlapWhateverWasFreedBefore) {
  constexpr std::size_t largest = 5000;
  for (int round = 0; round < 2; ++round) {
    std::vector<char*> frames(largest + 1);
    for (std::size_t size = 1; size <= largest; ++size) {
      frames[size] = static_cast<char*>(allocate_frame(size));
      ASSERT_GE(malloc_usable_size(frames[size]), size);
      std::memset(frames[size], static_cast<char>(size), size);
    }
    for (std::size_t size = 1; size <= largest; ++size) {
      ASSERT_EQ(std::string_view(frames[size], size), std::string(size, static_cast<char>(size)));
      free_frame(frames[size], size);
    }
  }
}

TEST(FramePool, ABurstLeavesLittleBehind) {
  constexpr std::size_t size = 2048;
  const std::size_t before = mallinfo2().uordblks;
  std::vector<void*> frames(10'000);
  for (void*& frame : frames) frame = allocate_frame(size);
  for (void* frame : frames) free_frame(frame, size);
  EXPECT_LT(mallinfo2().uordblks, before + 2 * 1024 * 1024);
}

}  // namespace
}  // namespace penstock::net
