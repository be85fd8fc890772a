#include "proxy/sandbox/last_bytes.hpp"

#include <gmock/gmock.h>

#include "tests/support/manual_clock.hpp"

namespace penstock::sandbox {
namespace {

using ::testing::HasSubstr;

/// A second passes between looks.
struct Wait {
  explicit Wait(const std::function<net::LastClients(std::uint64_t second)>& clients_at) {
    penstock::testing::ManualClock clock;
    const auto look = [&] {
      if (looks > 0) clock.advance(std::chrono::seconds(1));
      return clients_at(looks++);
    };
    notice = await_last_bytes(clock, look, [this](std::string_view /*message*/) { ++announcements; }).notice;
  }

  std::uint64_t looks = 0;
  int announcements = 0;
  std::string notice;
};

TEST(LastBytes, AnUploadThatMovesHasNoTimeLimit) {
  const Wait wait([](std::uint64_t second) { return net::LastClients{second < 70, second / 29}; });
  EXPECT_EQ(wait.notice, "");
  EXPECT_EQ(wait.announcements, 1);
}

TEST(LastBytes, AStalledUploadIsCutAfterThirtySeconds) {
  const Wait wait([](std::uint64_t second) { return net::LastClients{true, std::min<std::uint64_t>(second, 5)}; });
  EXPECT_THAT(wait.notice, HasSubstr("none of it moved for 30 s"));
  EXPECT_EQ(wait.looks, 1 + 5 + 30);
}

TEST(LastBytes, AConnectionHasASecondToFinishAfterItsUpload) {
  const Wait wait([](std::uint64_t second) { return net::LastClients{true, second < 5 ? second : net::Progress()}; });
  EXPECT_THAT(wait.notice, HasSubstr("nothing left to send"));
  EXPECT_EQ(wait.looks, 1 + 5 + 1);
}

TEST(LastBytes, AnIdleConnectionIsCutWithNoAnnouncement) {
  const Wait wait([](std::uint64_t /*second*/) { return net::LastClients{.remain = true}; });
  EXPECT_EQ(wait.looks, 2);
  EXPECT_EQ(wait.announcements, 0);
}

}  // namespace
}  // namespace penstock::sandbox
