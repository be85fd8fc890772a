#include "proxy/limits/limiter.hpp"

#include <atomic>
#include <deque>
#include <future>
#include <random>
#include <thread>

#include <gmock/gmock.h>

#include "tests/support/manual_clock.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;
using policy::Limit;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Limits = std::vector<Limit>;
using enum Ticket::State;

Limit requests(std::uint64_t count, std::chrono::seconds period, const char* key = "r",
               Limit::Per per = Limit::Per::tool) {
  return {Limit::Kind::requests, count, period, per, key};
}

Limit concurrent(std::uint64_t count, const char* key = "c", Limit::Per per = Limit::Per::tool) {
  return {Limit::Kind::concurrent, count, {}, per, key};
}

class LimiterTest : public ::testing::Test {
 protected:
  Ticket reserve(const Limits& of_tool, const Limits& of_rule = {}, std::size_t client = 0) {
    const std::array<std::uint8_t, 4> bytes = {127, 0, static_cast<std::uint8_t>(client >> 8U),
                                               static_cast<std::uint8_t>(client)};
    return limiter.reserve(of_tool, of_rule, IpAddress::from_v4(bytes));
  }

  /// How many requests get through before the first refusal.
  std::uint64_t drain(const Limits& limits) {
    std::uint64_t count = 0;
    while (reserve(limits).state() == granted) ++count;
    return count;
  }

  testing::ManualClock clock;
  Limiter limiter{clock};
};

TEST_F(LimiterTest, GrantsWhenThereAreNoLimits) { EXPECT_EQ(reserve({}).state(), granted); }

TEST_F(LimiterTest, AdmitsTheWholeCountAtOnceAndAgainAfterExactlyThePeriod) {
  for (const Limit& limit : {requests(1, 1s, "a"), requests(60, 1min, "b"), requests(100000, 24h, "c")}) {
    EXPECT_EQ(drain({limit}), limit.count);
    clock.advance(limit.period - 1ns);
    EXPECT_EQ(drain({limit}), 0U);
    clock.advance(1ns);
    EXPECT_EQ(drain({limit}), limit.count);
  }
}

TEST_F(LimiterTest, NoWindowAdmitsMoreThanTheCountAndRefusalsAreNearlyExact) {
  for (const std::uint64_t count : {1, 7, 64, 65, 500}) {
    SCOPED_TRACE(count);
    std::mt19937_64 random(count);
    const Limits limits = {requests(count, 1min, std::to_string(count).c_str())};
    const Duration slack = count <= 64 ? Duration::zero() : Duration(1min) / 64;
    std::vector<Instant> admitted;
    std::deque<std::pair<Ticket, Instant>> to_refund;
    const auto in_last = [&](Duration span) {
      return static_cast<std::uint64_t>(admitted.end() - std::ranges::upper_bound(admitted, clock.now() - span));
    };
    for (int step = 0; step < 10000; ++step) {
      if (random() % 4 != 0) clock.advance(Duration(random() % (Duration(90s).count() / count)));
      Ticket ticket = reserve(limits);
      if (ticket.state() == refused) {
        ASSERT_GE(in_last(1min + slack), count);
        continue;
      }
      admitted.push_back(clock.now());
      ASSERT_LE(in_last(1min), count);
      if (random() % 8 == 0) to_refund.emplace_back(std::move(ticket), clock.now());
      if (!to_refund.empty() && random() % 8 == 0) {
        to_refund.front().first.refund();
        admitted.erase(std::ranges::lower_bound(admitted, to_refund.front().second));
        to_refund.pop_front();
      }
    }
  }
}

TEST_F(LimiterTest, RefusalNamesTheLimitWithTheLongestWait) {
  const Limits of_tool = {requests(1, 1s, "tool")};
  const Limits of_rule = {requests(1, 1min, "rule", Limit::Per::client)};
  reserve(of_tool, of_rule);
  clock.advance(500ms);
  const Refusal refusal = reserve(of_tool, of_rule).refusal();
  EXPECT_EQ(refusal.error.reason, Reason::rate_limited);
  EXPECT_EQ(refusal.error.message, "the rule's limit {requests: 1/min, per: client} is used up; retry in 60 s");
  EXPECT_EQ(refusal.retry_after, 60s);
  clock.advance(refusal.retry_after);
  EXPECT_EQ(reserve(of_tool, of_rule).state(), granted);
}

TEST_F(LimiterTest, RefusedRequestUsesUpNothing) {
  const Limits of_tool = {requests(3, 1min), concurrent(1)};
  const Limits of_rule = {requests(1, 1min, "rule")};
  reserve(of_tool, of_rule);
  Ticket too_many = reserve(of_tool, of_rule);
  EXPECT_EQ(too_many.state(), refused);
  too_many.refund();
  EXPECT_EQ(drain(of_tool), 2U);
}

TEST_F(LimiterTest, RefundGivesBackTheCountAndTheSlotOnce) {
  const Limits limits = {requests(3, 1min), concurrent(1)};
  reserve(limits);
  Ticket ticket = reserve(limits);
  ticket.refund();
  ticket.refund();
  EXPECT_EQ(drain(limits), 2U);
}

TEST_F(LimiterTest, CountsFollowTheKey) {
  EXPECT_EQ(drain({requests(2, 1min)}), 2U);
  EXPECT_EQ(drain({requests(5, 1min)}), 3U);
  EXPECT_EQ(drain({requests(4, 1min)}), 0U);
  EXPECT_EQ(drain({requests(4, 1min, "another")}), 4U);
}

TEST_F(LimiterTest, FullClientTableRefusesNewcomersUntilOthersAreIdle) {
  const Limits limits = {requests(2, 1min, "r", Limit::Per::client), concurrent(1, "c", Limit::Per::client)};
  const Ticket long_running = reserve(limits, {}, 0);
  for (std::size_t client = 1; client < Limiter::max_clients; ++client) {
    ASSERT_EQ(reserve(limits, {}, client).state(), granted);
  }
  clock.advance(59s);
  EXPECT_THAT(reserve(limits, {}, Limiter::max_clients).refusal().error.message, HasSubstr("other clients"));
  EXPECT_EQ(reserve(limits, {}, 1).state(), granted);
  EXPECT_EQ(reserve(limits, {}, 1).state(), refused);
  clock.advance(1s);
  EXPECT_EQ(reserve(limits, {}, Limiter::max_clients).state(), granted);
  EXPECT_EQ(reserve(limits, {}, 0).state(), queued);
}

TEST_F(LimiterTest, QueueIsServedInOrderAndADroppedTicketLeavesIt) {
  std::vector<int> woken;
  std::array<Ticket, 4> tickets;
  for (int n = 0; n < 4; ++n) {
    tickets[n] = reserve({concurrent(1)});
    EXPECT_EQ(tickets[n].state(), n == 0 ? granted : queued);
    tickets[n].when_ready([&woken, n] { woken.push_back(n); });
  }
  tickets[2] = {};
  tickets[0] = {};
  EXPECT_EQ(tickets[1].state(), granted);
  const Ticket newcomer = reserve({concurrent(1)});
  tickets[1].refund();
  EXPECT_EQ(tickets[3].state(), granted);
  EXPECT_EQ(newcomer.state(), queued);
  EXPECT_THAT(woken, ElementsAre(0, 1, 3));
}

TEST_F(LimiterTest, WaitingForOneRuleDoesNotHoldUpAnother) {
  const Limits of_tool = {concurrent(2)};
  const Limits of_rule = {concurrent(1, "rule")};
  Ticket on_rule = reserve(of_tool, of_rule);
  const Ticket waiting = reserve(of_tool, of_rule);
  const Ticket elsewhere = reserve(of_tool);
  const Ticket later = reserve(of_tool);
  EXPECT_EQ(elsewhere.state(), granted);
  on_rule = {};
  EXPECT_EQ(waiting.state(), granted);
  EXPECT_EQ(later.state(), queued);
}

TEST_F(LimiterTest, QueuedRequestMeetsTheRateWhenItsTurnComes) {
  const Limits limits = {requests(2, 1min), concurrent(1)};
  Ticket first = reserve(limits);
  Ticket second = reserve(limits);
  Ticket third = reserve(limits);
  bool woken = false;
  third.when_ready([&] { woken = true; });
  clock.advance(20s);
  first = {};
  second = {};
  EXPECT_TRUE(woken);
  ASSERT_EQ(third.state(), refused);
  EXPECT_EQ(third.refusal().retry_after, 40s);
  clock.advance(40s);
  EXPECT_EQ(drain(limits), 1U);
}

TEST_F(LimiterTest, GivingUpRefusesOnlyATicketThatIsStillQueued) {
  Ticket running = reserve({concurrent(1)});
  Ticket waiting = reserve({concurrent(1)});
  waiting.when_ready([] { ADD_FAILURE() << "woken after giving up"; });
  running.give_up();
  waiting.give_up();
  EXPECT_EQ(running.state(), granted);
  running = {};
  EXPECT_EQ(waiting.state(), refused);
  EXPECT_EQ(waiting.refusal().error.message,
            "the tool's limit {concurrent: 1} is reached, and no slot came free in 30 s; retry in 1 s");
  EXPECT_EQ(reserve({concurrent(1)}).state(), granted);
}

TEST_F(LimiterTest, QueueIsBounded) {
  std::vector<Ticket> tickets(1 + Limiter::max_queued);
  for (Ticket& ticket : tickets) ticket = reserve({concurrent(1)});
  EXPECT_EQ(tickets.back().state(), queued);
  EXPECT_THAT(reserve({concurrent(1)}).refusal().error.message, HasSubstr("already waiting"));
}

TEST_F(LimiterTest, ThreadsShareTheCountsAndEveryWaiterIsWoken) {
  const Limits of_tool = {requests(3000, 1min), concurrent(3)};
  std::atomic<int> running = 0;
  std::atomic<int> admitted = 0;
  const auto work = [&](const Limits& of_rule) {
    for (int n = 0; n < 1000; ++n) {
      Ticket ticket = reserve(of_tool, of_rule);
      const auto ready = std::make_shared<std::promise<void>>();
      ticket.when_ready([ready] { ready->set_value(); });
      ready->get_future().wait();
      if (ticket.state() != granted) continue;
      EXPECT_LE(++running, 3);
      ++admitted;
      std::this_thread::yield();
      --running;
    }
  };
  std::vector<std::jthread> threads(6);
  for (int n = 0; n < 6; ++n) threads[n] = std::jthread(work, Limits{concurrent(2, n % 2 == 0 ? "even" : "odd")});
  threads.clear();
  EXPECT_EQ(admitted, 3000);
}

}  // namespace
}  // namespace penstock::limits
