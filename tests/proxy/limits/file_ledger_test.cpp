#include "proxy/limits/file_ledger.hpp"

#include <gmock/gmock.h>

#include "proxy/limits/account.hpp"
#include "proxy/limits/limiter.hpp"
#include "proxy/os/file.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;
using policy::Limit;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class KeptCounts : public ::testing::Test {
 protected:
  /// One request in a process of its own. Gives the refusal, if any.
  std::string request(const std::string& scope = "policy", bool is_refunded = false) {
    FileLedger ledger({directory, scope}, clock, 8, [this](const std::string& text) { reports.push_back(text); });
    Limiter limiter(clock);
    limiter.share(ledger);
    const std::unique_ptr<Account> account = limiter.account_for(limits, {}, IpAddress());
    const Status opened = account->open(0).result();
    if (is_refunded) account->refund();
    return opened ? "" : std::string(code_of(opened.error().reason));
  }

  testing::ManualClock clock;
  testing::ScratchDirectory scratch;
  std::string directory = scratch.path("counts");
  std::vector<std::string> reports;
  std::vector<Limit> limits{{Limit::Kind::requests, 2, 1h, Limit::Per::tool, "r"}};
};

TEST_F(KeptCounts, OutliveTheProcessForOnePeriodAndOnePolicy) {
  EXPECT_EQ(request("policy", true), "");
  EXPECT_EQ(request(), "");
  clock.advance(30min);
  EXPECT_EQ(request(), "");
  EXPECT_EQ(request(), "rate_limited");
  EXPECT_EQ(request("another"), "");
  clock.advance(30min);
  EXPECT_EQ(request(), "");
  EXPECT_EQ(request(), "rate_limited");
  clock.advance(2h);
  EXPECT_EQ(request(), "");
  EXPECT_EQ(names_in(directory).size(), 1U);
}

TEST_F(KeptCounts, Version1IsReadAndADamagedFileFailsClosed) {
  request();
  const std::string file = "counts/" + names_in(directory).at(0);
  EXPECT_EQ(file, "counts/76acde19e9fb790c");
  // From the year 2200, which counts as now.
  scratch.write(file, "penstock counts 1\n0 7258118400000000000 2\n5 1\n");
  EXPECT_EQ(request(), "rate_limited");
  scratch.write(file, "penstock counts 1\n0 7x\n");
  EXPECT_EQ(request(), "store_unavailable");
  EXPECT_THAT(reports, ElementsAre(HasSubstr("is damaged; delete it")));
}

TEST_F(KeptCounts, StayInMemoryWithAWarningIfThereIsNowhereToWrite) {
  directory = scratch.write("file", "") + "/counts";
  EXPECT_EQ(request(), "");
  EXPECT_THAT(reports, ElementsAre(HasSubstr("will start again with the process")));
}

}  // namespace
}  // namespace penstock::limits
