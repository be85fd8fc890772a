#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

bool approve_oldest(Rig& rig) {
  const std::vector<approvals::RequestPtr> waiting = rig.approvals.list();
  return !waiting.empty() && rig.approvals.decide(waiting.front()->id, {approvals::State::approved});
}

TEST(Approval, TimesOutAfterFiveMinutesWithNothingDialled) {
  Rig rig("approval: true");
  HandSocket client = rig.request();
  rig.loop.advance(5min - 1ms);
  EXPECT_EQ(rig.receive(client), "");
  rig.loop.advance(1ms);
  EXPECT_THAT(rig.receive(client), HasSubstr("Penstock-Reason: approval_timeout"));
  EXPECT_FALSE(approve_oldest(rig));
  EXPECT_FALSE(rig.accept());
}

TEST(Approval, ARequestCountsAgainstARateWhenItIsSentNotWhenItWasAsked) {
  Rig rig("approval: true, limits: {requests: 1/min}");
  HandSocket first = rig.request();
  rig.loop.advance(2min);
  HandSocket second = rig.request();
  ASSERT_TRUE(approve_oldest(rig));
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream), StartsWith("GET"));
  ASSERT_TRUE(approve_oldest(rig));
  EXPECT_THAT(rig.receive(second), StartsWith("HTTP/1.1 429"));

  HandSocket third = rig.request();
  EXPECT_THAT(rig.receive(third), StartsWith("HTTP/1.1 429"));
}

TEST(Approval, AnApprovedGetIsNotSentAgainWhenItsConnectionDies) {
  Rig rig("approval: true");
  HandSocket first = rig.request();
  ASSERT_TRUE(approve_oldest(rig));
  std::optional<HandSocket> upstream = rig.accept();
  EXPECT_THAT(rig.receive(*upstream), StartsWith("GET"));
  upstream->send("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_THAT(rig.receive(first), StartsWith("HTTP/1.1 204"));

  HandSocket second = rig.request();
  ASSERT_TRUE(approve_oldest(rig));
  EXPECT_THAT(rig.receive(*upstream), StartsWith("GET"));
  upstream.reset();
  EXPECT_THAT(rig.receive(second), StartsWith("HTTP/1.1 502"));
  EXPECT_FALSE(rig.accept());
}

TEST(Approval, NobodyIsAskedUntilTheWholeBodyHasCome) {
  Rig rig("approval: true");
  HandSocket client = rig.request("POST", "Content-Length: 8\r\n", "drop");
  EXPECT_TRUE(rig.approvals.list().empty());
  client.send(" all");
  rig.loop.settle();
  ASSERT_EQ(rig.approvals.list().size(), 1U);
  EXPECT_EQ(rig.approvals.list().front()->body, "drop all");
}

}  // namespace
}  // namespace penstock::testing
