#include "proxy/approvals/queue.hpp"

#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include "tests/support/manual_clock.hpp"

namespace penstock::approvals {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Seats = std::vector<std::unique_ptr<Queue::Seat>>;

class Approvals : public ::testing::Test {
 protected:
  std::unique_ptr<Queue::Seat> ask(const std::string& id) {
    std::unique_ptr<Queue::Seat> seat = *queue.take_seat({"coder", "", "127.0.0.1"});
    seat->ask({.id = id}, 1min, [this] { ++wakes; });
    return seat;
  }
  /// Takes seats until it is refused, and gives the refusal.
  Error fill(Seats& seats, const std::function<Asker(const std::string&)>& asker) {
    for (;;) {
      auto seat = queue.take_seat(asker(std::to_string(seats.size())));
      if (!seat) return seat.error();
      seats.push_back(std::move(*seat));
    }
  }

  testing::ManualClock clock;
  std::vector<std::string> events;
  int wakes = 0;
  Queue queue{clock, [this](const Request& request, const Outcome& outcome) {
                events.push_back(request.id + ' ' + std::string(action_of(outcome.state)));
              }};
};

TEST_F(Approvals, TheFirstDecisionStandsAndTouchesNoOtherRequest) {
  const auto first = ask("a");
  const auto second = ask("b");
  EXPECT_TRUE(queue.decide("a", {State::denied}));
  EXPECT_FALSE(queue.decide("a", {State::approved}));
  EXPECT_EQ(wakes, 1);
  ASSERT_EQ(queue.list().size(), 1U);
  EXPECT_EQ(queue.list().front()->id, "b");
  clock.advance(1h);
  EXPECT_EQ(first->finish("late").state, State::denied);
  EXPECT_THAT(events, ElementsAre("a ask", "b ask", "a deny"));
}

TEST_F(Approvals, NothingIsDecidedOnceItsTimeIsUpThoughItsExchangeHasNotNoticed) {
  const auto seat = ask("a");
  clock.advance(1min - 1ms);
  EXPECT_EQ(queue.list().size(), 1U);
  clock.advance(1ms);
  EXPECT_TRUE(queue.list().empty());
  EXPECT_FALSE(queue.decide("a", {State::approved}));
  EXPECT_EQ(seat->finish("").state, State::expired);
  EXPECT_THAT(events, ElementsAre("a ask", "a expire"));
}

TEST_F(Approvals, DroppingASeatWithdrawsItsRequest) {
  ask("a");
  EXPECT_FALSE(queue.decide("a", {State::approved}));
  EXPECT_THAT(events, ElementsAre("a ask", "a withdraw"));
}

TEST_F(Approvals, ASeatThatHasNotAskedIsNeitherListedNorRecorded) {
  {
    const auto seat = queue.take_seat({"coder"});
    EXPECT_TRUE(queue.list().empty());
    EXPECT_FALSE(queue.decide("", {State::approved}));
  }
  EXPECT_TRUE(events.empty());
}

TEST_F(Approvals, NoSandboxCanTakeAllSeats) {
  Seats seats;
  const Error of_client = fill(seats, [](const std::string&) { return Asker{"coder", "", "one"}; });
  EXPECT_EQ(of_client.reason, Reason::overloaded);
  EXPECT_THAT(of_client.message, HasSubstr("of this client"));
  EXPECT_EQ(seats.size(), Queue::client_share);

  EXPECT_THAT(fill(seats, [](const std::string& address) { return Asker{"coder", "", address}; }).message,
              HasSubstr("of this tool"));
  EXPECT_EQ(seats.size(), Queue::tool_share);

  fill(seats, [](const std::string& address) { return Asker{"coder", "one", address}; });
  EXPECT_EQ(seats.size(), Queue::tool_share + Queue::client_share);

  fill(seats, [](const std::string& grant) { return Asker{"coder", grant, "one"}; });
  EXPECT_EQ(seats.size(), Queue::capacity);
  seats.pop_back();
  EXPECT_TRUE(queue.take_seat({"other"}));
}

TEST_F(Approvals, OfRacingDecisionsAndAWithdrawalExactlyOneCounts) {
  for (int round = 0; round < 100; ++round) {
    events.clear();
    const auto seat = ask("a");
    std::atomic<int> accepted = 0;
    Outcome outcome;
    {
      const std::jthread approving([&] { accepted += queue.decide("a", {State::approved}) ? 1 : 0; });
      const std::jthread denying([&] { accepted += queue.decide("a", {State::denied}) ? 1 : 0; });
      const std::jthread leaving([&] { outcome = seat->finish("gone"); });
    }
    ASSERT_EQ(accepted, outcome.state == State::withdrawn ? 0 : 1);
    ASSERT_THAT(events, ElementsAre("a ask", "a " + std::string(action_of(outcome.state))));
  }
}

TEST_F(Approvals, AQuestionStaysForAsLongAsAnyRequestWaitsOnIt) {
  const Asker asker{"coder", "", "127.0.0.1", "a.test"};
  std::unique_ptr<Queue::Seat> first = *queue.take_seat(asker);
  first->ask({.id = "first"}, 1min, [] {});
  clock.advance(20s);
  const std::unique_ptr<Queue::Seat> second = *queue.take_seat(asker);
  EXPECT_EQ(second->ask({.id = "second"}, 1min, [this] { ++wakes; }), 40s);
  first.reset();
  EXPECT_EQ(queue.company_of("first").count, 1U);
  EXPECT_TRUE(queue.decide("first", {.state = State::denied}));
  EXPECT_EQ(wakes, 1);
  EXPECT_TRUE(queue.denial_for(asker));
  EXPECT_FALSE(queue.denial_for({"coder", "", "127.0.0.2", "a.test"}));
}

}  // namespace
}  // namespace penstock::approvals
