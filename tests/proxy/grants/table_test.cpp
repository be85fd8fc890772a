#include "proxy/grants/table.hpp"

#include <gmock/gmock.h>

#include "policy/redaction/known_secrets.hpp"
#include "proxy/grants/token.hpp"
#include "tests/support/manual_clock.hpp"

namespace penstock::grants {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class GrantTable : public ::testing::Test {
 protected:
  Issued create(std::optional<Duration> ttl = 1min, std::optional<IpAddress> from = {}, Labels labels = {}) {
    return *table.create({"coder", ttl, from, std::move(labels)});
  }

  const IpAddress source = *IpAddress::parse("127.0.0.5");
  testing::ManualClock clock;
  redaction::KnownSecrets secrets;
  std::vector<Change> heard;
  Table table{clock, secrets, [this](const GrantPtr& /*grant*/, Change change) { heard.push_back(change); }};
};

TEST_F(GrantTable, FindsAGrantByItsWholeTokenOrItsSource) {
  const Issued first = create(1min, source);
  const Issued second = create();
  EXPECT_TRUE(looks_like_token(first.token.reveal()));
  EXPECT_EQ(table.by_token(first.token.reveal()), first.grant);
  EXPECT_EQ(table.by_token(second.token.reveal()), second.grant);
  EXPECT_EQ(table.by_token(first.token.reveal().substr(0, first.token.size() - 1)), nullptr);
  EXPECT_EQ(table.by_token(first.grant->id), nullptr);
  EXPECT_EQ(table.by_source(source), first.grant);
  EXPECT_EQ(table.by_source(*IpAddress::parse("127.0.0.6")), nullptr);
}

TEST_F(GrantTable, RevocationIsFinalAndAnnouncedOnce) {
  const Issued issued = create(1min, source);
  EXPECT_TRUE(table.revoke(issued.grant->id));
  EXPECT_FALSE(table.revoke(issued.grant->id));
  EXPECT_EQ(table.by_token(issued.token.reveal()), nullptr);
  EXPECT_EQ(table.by_source(source), nullptr);
  clock.advance(1h);
  table.expire();
  EXPECT_THAT(heard, ElementsAre(Change::create, Change::revoke));
}

TEST_F(GrantTable, LookupsFailAtTheDeadlineBeforeAnySweep) {
  const Issued lasting = create(std::nullopt);
  clock.advance(1s);
  const Issued brief = create(1min, source);
  clock.advance(1min - 1ns);
  table.expire();
  EXPECT_THAT(table.list(), ElementsAre(lasting.grant, brief.grant));
  clock.advance(1ns);
  EXPECT_EQ(table.by_token(brief.token.reveal()), nullptr);
  EXPECT_EQ(table.by_source(source), nullptr);
  EXPECT_THAT(table.list(), ElementsAre(lasting.grant));
  table.expire();
  EXPECT_THAT(heard, ElementsAre(Change::create, Change::create, Change::expire));
}

TEST_F(GrantTable, AnExtendedGrantEndsAtItsNewTimeAndSaysSo) {
  const Issued issued = create(1min, source);
  clock.advance(59s);
  EXPECT_EQ(table.amend(issued.grant->id, {.ttl = 1min}), issued.grant);
  clock.advance(59s);
  table.expire();
  EXPECT_EQ(table.ended(issued.token.reveal()), nullptr);
  clock.advance(1s);
  EXPECT_EQ(table.ended(source), issued.grant);
  EXPECT_EQ(table.amend(issued.grant->id, {.ttl = 1min}), nullptr);
  EXPECT_EQ(table.ended(issued.token.reveal())->state, State::expired);
  EXPECT_THAT(heard, ElementsAre(Change::create, Change::extend, Change::expire));
}

TEST_F(GrantTable, OnlyRefusalsWithinOnePeriodFreezeAndAThawStartsAfresh) {
  const GrantPtr grant = create(1h).grant;
  const auto refuse = [&] { return table.note_refusal(grant->id, 3, 1min); };
  for (int count = 0; count < 10; ++count, clock.advance(30s)) EXPECT_FALSE(refuse());
  EXPECT_FALSE(refuse());
  EXPECT_TRUE(refuse());
  EXPECT_TRUE(grant->is_frozen);
  table.amend(grant->id, {.frozen = false});
  EXPECT_FALSE(refuse());
  EXPECT_THAT(heard, ElementsAre(Change::create, Change::freeze, Change::thaw));
}

TEST_F(GrantTable, ASourceHasOneGrantAtATime) {
  create(1min, source);
  EXPECT_EQ(table.create({"other", 1min, source}).error().status, 409);
  clock.advance(1min);
  const Issued next = create(1min, source);
  EXPECT_EQ(table.by_source(source), next.grant);
}

TEST_F(GrantTable, IsBoundedAndFreesWhatHasExpired) {
  for (std::size_t count = 0; count < Table::max_grants; ++count) ASSERT_TRUE(table.create({"coder", 1min}));
  EXPECT_EQ(table.create({"coder", 1min}).error().reason, Reason::overloaded);
  clock.advance(1min);
  EXPECT_THAT(table.list(), IsEmpty());
  EXPECT_TRUE(table.create({"coder", 1min}));
}

TEST_F(GrantTable, TheScannerHoldsHalfOfALiveTokenEvenWithoutDetectors) {
  const Issued issued = create();
  const std::string token(issued.token.reveal());
  const std::string masked = token.substr(0, token.size() - 32) + std::string(32, '*');
  EXPECT_EQ(create(1min, {}, {{"a", token}, {"b", "\""}}).grant->labels, R"({"a":")" + masked + R"(","b":"\""})");
  table.revoke(issued.grant->id);
  EXPECT_EQ(secrets.matcher()->masked_for_log(token), token);
}

}  // namespace
}  // namespace penstock::grants
