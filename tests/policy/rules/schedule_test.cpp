#include "policy/rules/schedule.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy/base/formats.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

bool includes(const Schedule& schedule, const char* time) { return schedule.includes(parse_iso_time(time).value()); }

TEST(Schedule, FollowsTheZonesClocksInWinterAndSummer) {
  const Schedule office = must(Schedule::parse({"Mon-Fri"}, {"9:00 - 17:00"}, "Europe/Paris"));
  EXPECT_FALSE(includes(office, "2026-01-05T07:59:59Z"));
  EXPECT_TRUE(includes(office, "2026-01-05T08:00:00Z"));
  EXPECT_TRUE(includes(office, "2026-01-09T15:59:59Z"));
  EXPECT_FALSE(includes(office, "2026-01-09T16:00:00Z"));
  EXPECT_FALSE(includes(office, "2026-01-10T10:00:00Z"));
  EXPECT_TRUE(includes(office, "2046-07-02T07:00:00Z"));
  EXPECT_FALSE(includes(office, "2046-07-02T15:00:00Z"));
}

TEST(Schedule, ANightBelongsToTheDayOnWhichItStarts) {
  const Schedule nights = must(Schedule::parse({"sat-sunday"}, {"22:00-06:00"}, "UTC"));
  EXPECT_FALSE(includes(nights, "2026-01-10T05:00:00Z"));
  EXPECT_TRUE(includes(nights, "2026-01-10T22:00:00Z"));
  EXPECT_TRUE(includes(nights, "2026-01-12T05:59:00Z"));
  EXPECT_FALSE(includes(nights, "2026-01-12T22:00:00Z"));
  EXPECT_EQ(nights.changes_after(parse_iso_time("2026-01-07T00:00:00Z").value()).size(), 4);
}

TEST(Schedule, RefusesWhatItCannotRead) {
  for (const char* day : {"", "m", "mon-", "weekdays", "mon-fri-sat"})
    EXPECT_FALSE(Schedule::parse({day}, {}, "UTC")) << day;
  for (const char* hours : {"9-17", "09:00", "09:00-09:00", "09:00-24:01", "25:00-26:00"})
    EXPECT_FALSE(Schedule::parse({}, {hours}, "UTC")) << hours;
  for (const char* zone : {"Paris", "/etc/localtime", "localtime", "Europe/../UTC"})
    EXPECT_FALSE(Schedule::parse({"mon"}, {}, zone)) << zone;
}

}  // namespace
}  // namespace penstock::policy
