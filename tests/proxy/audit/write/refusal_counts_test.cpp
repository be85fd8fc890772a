#include "proxy/audit/write/refusal_counts.hpp"

#include <gmock/gmock.h>

namespace penstock::audit {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Counting : public ::testing::Test {
 protected:
  /// Refuses a client for a minute, a thousand times a second. Gives the bytes that the log would take.
  std::size_t loop(const std::function<Record(int)>& record_of) {
    std::size_t size = 0;
    for (int number = 1; number <= 60'000; ++number, now += 1ms) {
      std::string line;
      append_members(line, record_of(number), {});
      if (!counts.absorb("looper", record_of(number), line.size() + 100, now)) {
        size += line.size() + 100;
        ++total;
      }
      if (number % 1000 != 0) continue;
      last = counts.take(now, {});
      for (const std::string& each : last) {
        size += each.size() + 100;
        total += std::stoi(each.substr(each.rfind(':') + 1));
      }
    }
    return size;
  }

  RefusalCounts counts;
  Instant now = Instant() + 1h;
  Record refusal{.host = "a.test", .path = "/a", .decision = Decision::deny, .reason = Reason::host_not_allowed};
  int total = 0;
  std::vector<std::string> last;
};

TEST_F(Counting, ALoopIsOneRecordASecondAndCostsNoOtherClientItsRecords) {
  EXPECT_LT(loop([&](int) { return refusal; }), 300U << 10U);
  EXPECT_EQ(total, 60'000);
  EXPECT_THAT(last, ElementsAre(AllOf(HasSubstr(R"("path":"/a")"), HasSubstr(R"("count":1000)"))));
  EXPECT_FALSE(counts.absorb("other", refusal, 400, now));
  EXPECT_FALSE(counts.absorb("looper", refusal, 400, now + 1s));
}

TEST_F(Counting, RefusalsThatAllDifferLoseDetailButNotTheirNumber) {
  std::string host, path(800, 'p');
  const std::size_t size = loop([&](int number) {
    refusal.host = host = std::to_string(number) + ".test";
    refusal.path = path;
    return refusal;
  });
  EXPECT_LT(size, 1U << 20U);
  EXPECT_EQ(total, 60'000);
  EXPECT_THAT(last.back(), AllOf(HasSubstr("host_not_allowed"), Not(HasSubstr(".test"))));
}

}  // namespace
}  // namespace penstock::audit
