#include "proxy/server/settings/ca_watch.hpp"

#include <gmock/gmock.h>

#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::server {
namespace {

using std::chrono::days;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class WatchedCa : public ::testing::Test {
 protected:
  Result<certs::CertificateAuthority> open() {
    return certs::CertificateAuthority::load_or_create(scratch.path(), clock);
  }

  testing::ManualClock clock;
  testing::ScratchDirectory scratch;
  certs::LeafCache leaves{*open(), clock};
  std::vector<std::string> reports;
  CaWatch watch{leaves, clock, [this](const std::string& text) { reports.push_back(text); }};
  policy::Policy policy;
};

TEST_F(WatchedCa, OneThatCannotBeRenewedIsWarnedOfDailyAndThenExpires) {
  for (const int step : {3619, 2, 0, 1}) {
    clock.advance(days(step));
    watch.check(policy, {});
  }
  EXPECT_FALSE(watch.has_expired());
  clock.advance(days(28));
  watch.check(policy, {});
  EXPECT_TRUE(watch.has_expired());
  EXPECT_THAT(reports, ElementsAre(HasSubstr("within 29 day"), HasSubstr("within 28 day"), HasSubstr("has expired")));
}

TEST_F(WatchedCa, ItsOwnIsRenewedWhileItRuns) {
  clock.advance(days(3300));
  watch.check(policy, [this](const policy::Policy&) { return open(); });
  clock.advance(days(1000));
  EXPECT_TRUE(leaves.leaf_for(*Host::parse("a.test")));
  EXPECT_THAT(reports, ElementsAre(HasSubstr("has changed"), HasSubstr("has been renewed")));
}

}  // namespace
}  // namespace penstock::server
