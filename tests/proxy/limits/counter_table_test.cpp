#include "proxy/limits/counter_table.hpp"

#include <gtest/gtest.h>

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;
using policy::Limit;

TEST(CounterTable, ForgetsOnlyTheKeysThatHoldNothing) {
  for (const Limit::Per per : {Limit::Per::tool, Limit::Per::client}) {
    CounterTable table(4);
    Instant now;
    const auto counter = [&](const char* key, std::chrono::seconds period) -> Counter& {
      return *table.find({Limit::Kind::requests, 5, period, per, key}, std::uint64_t{1}, now);
    };
    counter("lapsed", 1min).window.add(5, 1min, now);
    counter("counting", 1h).window.add(5, 1h, now);
    counter("claimed", 1min).claims = 1;

    now += 2min;
    counter("new", 1min);
    EXPECT_EQ(counter("lapsed", 1min).window.total(), 0U);
    EXPECT_EQ(counter("counting", 1h).window.total(), 1U);
    EXPECT_EQ(counter("claimed", 1min).claims, 1U);
  }
}

}  // namespace
}  // namespace penstock::limits
