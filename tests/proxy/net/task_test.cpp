#include "proxy/net/task.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/net/task_group.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using namespace std::chrono_literals;
using testing::TestLoop;

Task<int> at_once(int value) { co_return value; }

Task<long> sum_to(int count) {
  long sum = 0;
  for (int value = 0; value < count; ++value) sum += co_await at_once(1);
  co_return sum;
}

Task<int> after_signal(Signal& signal, std::weak_ptr<int>& local) {
  const auto value = std::make_shared<int>(7);
  local = value;
  co_await signal.wait();
  co_return *value;
}

Task<> count_signal(Signal& signal, int& count) {
  co_await signal.wait();
  ++count;
}

TEST(Task, ManyThatNeverWaitDoNotGrowTheStack) { EXPECT_EQ(sum_to(1'000'000).result(), 1'000'000); }

TEST(Task, IsResumedByTheLoopAndNeverInsideNotify) {
  TestLoop loop;
  Signal signal;
  std::weak_ptr<int> local;
  Task<int> task = after_signal(signal, local);
  signal.notify();
  EXPECT_FALSE(task.done());
  EXPECT_EQ(loop.run(std::move(task)), 7);
}

TEST(Task, DestroyedAfterItsWakeUpWasQueuedNeverRuns) {
  TestLoop loop;
  Signal signal;
  int count = 0;
  {
    const Task<> task = count_signal(signal, count);
    signal.notify();
  }
  loop.settle();
  EXPECT_EQ(count, 0);
}

TEST(Deadline, CancelsTheWorkThatItOutlasts) {
  TestLoop loop;
  Signal signal;
  std::weak_ptr<int> local;
  Task<std::optional<int>> limited = within(10s, after_signal(signal, local));
  loop.advance(9s);
  EXPECT_FALSE(limited.done());
  EXPECT_FALSE(local.expired());
  loop.advance(1s);
  ASSERT_TRUE(limited.done());
  EXPECT_EQ(limited.result(), std::nullopt);
  EXPECT_TRUE(local.expired());
}

TEST(Deadline, MovesBothWays) {
  TestLoop loop;
  Deadline deadline(10s);
  const Task<> expiry = deadline.expired();
  deadline.reset(60s);
  loop.advance(30s);
  EXPECT_FALSE(expiry.done());
  deadline.reset(1s);
  loop.advance(1s);
  EXPECT_TRUE(expiry.done());
}

TEST(Deadline, KeepsItsLatestTimeFromOneWaitToTheNext) {
  TestLoop loop;
  Deadline deadline(10s);
  for (const Duration limit : {60s, 5s, 20s}) {
    deadline.reset(10s);
    EXPECT_FALSE(deadline.expired().done());
    deadline.reset(limit);
    const Task<> expiry = deadline.expired();
    loop.advance(limit - 1s);
    EXPECT_FALSE(expiry.done());
    loop.advance(1s);
    EXPECT_TRUE(expiry.done());
  }
}

TEST(TaskGroup, RunsItsTasksAndCancelsTheRest) {
  TestLoop loop;
  Signal early;
  Signal late;
  int count = 0;
  {
    TaskGroup group;
    group.add(count_signal(early, count));
    group.add(count_signal(late, count));
    early.notify();
    loop.settle();
  }
  late.notify();
  loop.settle();
  EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace penstock::net
