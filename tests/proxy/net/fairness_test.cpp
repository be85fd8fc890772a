#include <gmock/gmock.h>

#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t mib = std::size_t{1} << 20U;

class Budget : public ::testing::Test {
 protected:
  testing::TestLoop loop;
  int pressures = 0;
  MemoryBudget budget{160 * mib, [this] { ++pressures; }};
  MemoryCharge heavy{budget.account_of("heavy")};
  MemoryCharge light{budget.account_of("light")};
};

TEST_F(Budget, AClientGetsNoExtrasThenWaitsAndIsThenRefusedWhileAnotherIsServed) {
  EXPECT_TRUE(heavy.add_if_plentiful(50 * mib));
  EXPECT_FALSE(heavy.add_if_plentiful(mib));
  EXPECT_TRUE(heavy.reserve(100 * mib).result());
  EXPECT_EQ(heavy.reserve(101 * mib).result().error().reason, Reason::too_large);
  MemoryCharge second(heavy.account());
  Task<Status> more = second.reserve(mib);
  EXPECT_FALSE(more.done());
  loop.settle(100ms);
  EXPECT_EQ(more.result().error().reason, Reason::overloaded);
  EXPECT_TRUE(light.reserve(30 * mib).result());
  EXPECT_EQ(pressures, 0);
}

TEST_F(Budget, WhatIsGivenBackLetsAWaiterIn) {
  auto held = std::make_unique<MemoryCharge>(heavy.account());
  held->set(100 * mib);
  Task<Status> waiting = heavy.reserve(mib);
  held.reset();
  loop.advance(100ms);
  EXPECT_TRUE(waiting.result());
  EXPECT_EQ(budget.used(), mib);
  EXPECT_TRUE(budget.take_has_receded());
  EXPECT_FALSE(budget.take_has_receded());
}

TEST_F(Budget, TheHeaviestIsShedWhenItIsNearlyFull) {
  light.set(20 * mib);
  heavy.set(135 * mib);
  EXPECT_EQ(pressures, 1);
  EXPECT_EQ(budget.client_to_shed(), heavy.account());
  heavy.set(100 * mib);
  EXPECT_EQ(budget.client_to_shed(), nullptr);
}

Task<> work(testing::TestLoop& loop, Lane lane, int steps, std::string& trace) {
  Loop::current().enter_lane(lane);
  co_await Loop::current().yield();
  for (int step = 0; step < steps; ++step) {
    trace += std::to_string(lane);
    loop.clock.advance(Loop::time_slice / 2);
    co_await Loop::current().checkpoint();
  }
}

TEST(Lanes, AClientWithManyTasksGetsNoMoreTimeThanOneWithOne) {
  testing::TestLoop loop;
  std::string trace;
  std::vector<Task<>> tasks;
  tasks.reserve(4);
  for (const Lane lane : {1, 1, 1, 2}) tasks.push_back(work(loop, lane, 4, trace));
  loop.settle();
  EXPECT_EQ(trace, "1122112211111111");
}

TEST(JobPool, OnlyLargeWorkLeavesTheWorker) {
  testing::TestLoop loop;
  const auto where = [] { return ::gettid(); };
  EXPECT_EQ(loop.run(offload(max_inline_work, where)), ::gettid());
  EXPECT_NE(loop.run(offload(max_inline_work + 1, where)), ::gettid());
}

}  // namespace
}  // namespace penstock::net
