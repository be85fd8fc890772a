#include <gmock/gmock.h>

#include "policy/base/formats.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/token_cache.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/task_group.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

std::string token(int number) { return "made-up-token-number-" + std::to_string(number) + "."; }
std::string bearer(int number) { return "Bearer " + token(number); }

struct Script {
  int fetches = 0;
  Duration delay{};
  Duration revocation_delay{};
  Duration lifetime = 100s;
  bool shared = false;
  std::string failure;
  bool refuses_revocations = false;
  int revocations = 0;
  std::vector<std::string> revoked;
};

class Scripted final : public TokenSource {
 public:
  explicit Scripted(Script& script) : script_(script) {}

  bool is_per_subject() const override { return true; }
  net::Task<Result<Minted>> fetch(Context& /*context*/, const Subject& /*subject*/) override {
    const Secret secret(token(++script_.fetches));
    if (script_.delay > 0s) co_await net::sleep_for(script_.delay);
    if (!script_.failure.empty()) co_return source_error(script_.failure);
    co_return Minted{.secret = secret, .lifetime = script_.lifetime, .revocation = secret, .shared = script_.shared};
  }
  net::Task<Status> revoke(Context& /*context*/, const Minted& minted) override {
    if (script_.revocation_delay > 0s) co_await net::sleep_for(script_.revocation_delay);
    ++script_.revocations;
    if (script_.refuses_revocations) co_return source_error("down");
    script_.revoked.emplace_back(minted.revocation->reveal());
    co_return Status();
  }

 private:
  Script& script_;
};

class MintingTest : public ::testing::Test {
 protected:
  using Asking = net::Task<std::shared_ptr<const Injection>>;

  static std::string outcome(Asking& asking) {
    if (!asking.done()) return "waits";
    const auto injection = asking.result();
    return injection ? std::string(injection->value.reveal()) : "unavailable";
  }
  std::string ask(Caller caller = {"coder"}) {
    Asking asking = cache.obtain(caller);
    loop.settle();
    return outcome(asking);
  }
  bool is_known(int number) const { return minter.masked(token(number)) != token(number); }

  testing::TestLoop loop;
  Script script;
  redaction::KnownSecrets known;
  std::vector<std::string> reports;
  policy::Credential credential{.name = "api", .minted = std::make_shared<policy::SourceSettings>()};
  Minter::Surroundings surroundings{known, loop.clock, [this](const std::string& text) { reports.push_back(text); },
                                    [](const MintEvent&) {}};
  Minter minter{credential, std::make_unique<Scripted>(script), surroundings};
  TokenCache cache{minter, [this](const std::function<net::Task<>()>& start) {
                     net::Loop::current().post([this, start] { tasks.add(start()); });
                   }};
  net::TaskGroup tasks;
};

TEST_F(MintingTest, OneFetchServesAllWhoWaitEvenIfTheFirstLeaves) {
  script.delay = 2s;
  std::vector<Asking> waiting;
  waiting.reserve(50);
  while (waiting.size() < 50) waiting.push_back(cache.obtain({"coder"}));
  waiting.erase(waiting.begin());
  loop.advance(2s);
  for (Asking& each : waiting) EXPECT_EQ(outcome(each), bearer(1));
  EXPECT_EQ(script.fetches, 1);
  EXPECT_TRUE(is_known(1));
}

TEST_F(MintingTest, RenewsEarlyWithoutDelayAndOnlyWhenUsed) {
  EXPECT_EQ(ask(), bearer(1));
  script.delay = 5s;
  loop.advance(74s);
  EXPECT_EQ(ask(), bearer(1));
  loop.advance(2s);
  EXPECT_EQ(script.fetches, 1);
  EXPECT_EQ(ask(), bearer(1));
  EXPECT_EQ(ask(), bearer(1));
  loop.advance(5s);
  EXPECT_EQ(ask(), bearer(2));
  loop.advance(1h);
  EXPECT_EQ(script.fetches, 2);
}

TEST_F(MintingTest, AFailedRenewalLeavesTheTokenInUseUntilJustBeforeItExpires) {
  ask();
  script.failure = "down";
  loop.advance(80s);
  EXPECT_EQ(ask(), bearer(1));
  EXPECT_EQ(ask(), bearer(1));
  loop.advance(10s);
  EXPECT_EQ(ask(), "unavailable");
}

TEST_F(MintingTest, BacksOffAndReportsOnce) {
  script.failure = "down";
  EXPECT_EQ(ask(), "unavailable");
  for (const Duration pause : {1s, 2s, 4s, 8s, 16s, 30s, 30s}) {
    const int before = script.fetches;
    loop.advance(pause - 1ms);
    EXPECT_EQ(ask(), "unavailable");
    EXPECT_EQ(script.fetches, before);
    loop.advance(1ms);
    ask();
    EXPECT_EQ(script.fetches, before + 1);
  }
  script.failure.clear();
  loop.advance(30s);
  EXPECT_EQ(ask(), bearer(9));
  EXPECT_THAT(reports, ElementsAre("credential 'api' is unavailable: down", "credential 'api' is available again"));
}

TEST_F(MintingTest, ASilentSourceIsGivenUpOn) {
  script.delay = 1h;
  Asking asking = cache.obtain({"coder"});
  loop.advance(Minter::time_limit);
  EXPECT_EQ(outcome(asking), "unavailable");
}

TEST_F(MintingTest, AnErrorIsMaskedBeforeItIsCutShort) {
  ask();
  script.failure = std::string(485, '\n') + token(1);
  ask({"other"});
  EXPECT_THAT(reports, ElementsAre(AllOf(Not(HasSubstr("made-up")), Not(HasSubstr("\n")), HasSubstr("*..."))));
}

TEST_F(MintingTest, ARefusedTokenIsDroppedAtABoundedRate) {
  const auto refuse_current = [&] { cache.drop({"coder"}, *loop.run(cache.obtain({"coder"}))); };
  const auto first = loop.run(cache.obtain({"coder"}));
  refuse_current();
  refuse_current();
  EXPECT_EQ(ask(), bearer(2));
  loop.advance(TokenCache::time_between_drops);
  cache.drop({"coder"}, *first);
  EXPECT_EQ(ask(), bearer(2));
  refuse_current();
  EXPECT_EQ(ask(), bearer(3));
}

TEST_F(MintingTest, EndingAGrantRevokesItsTokensAndNoOthers) {
  EXPECT_EQ(ask({"coder", "a"}), bearer(1));
  EXPECT_EQ(ask({"coder", "b"}), bearer(2));
  loop.advance(80s);
  ask({"coder", "a"});
  cache.end_grant("a");
  cache.end_grant("unused");
  EXPECT_EQ(ask({"coder", "a"}), "unavailable");
  EXPECT_EQ(ask({"coder", "unused"}), "unavailable");
  EXPECT_THAT(script.revoked, ElementsAre(token(1), token(3)));
  cache.end_all();
  loop.run(cache.settled());
  EXPECT_THAT(script.revoked, ElementsAre(token(1), token(3), token(2)));
}

TEST_F(MintingTest, ARevocationIsRetriedUntilItWorks) {
  ask({"coder", "g1"});
  script.refuses_revocations = true;
  cache.end_grant("g1");
  for (const Duration pause : {1s, 2s}) loop.advance(pause);
  script.refuses_revocations = false;
  for (const Duration pause : {4s, 60s}) loop.advance(pause);
  EXPECT_EQ(script.revocations, 4);
  EXPECT_THAT(script.revoked, ElementsAre(token(1)));
  EXPECT_THAT(reports, ElementsAre(HasSubstr("could not be revoked")));
}

TEST_F(MintingTest, ARevocationIsGivenUpWhenItsTokenExpires) {
  ask({"coder", "g1"});
  script.refuses_revocations = true;
  cache.end_grant("g1");
  loop.advance(script.lifetime);
  loop.run(cache.settled());
  EXPECT_EQ(script.revocations, 1);
}

TEST_F(MintingTest, AnEndedGrantsTokenIsForgottenThoughNothingMoreIsMinted) {
  const net::Task<> sweeping = minter.forget_regularly();
  ask({"coder", "g1"});
  cache.end_grant("g1");
  loop.advance(script.lifetime);
  EXPECT_TRUE(is_known(1));
  loop.advance(Minter::known_after_expiry);
  EXPECT_FALSE(is_known(1));
}

TEST_F(MintingTest, ATokenThatArrivesAfterItsGrantEndedIsRevokedUnused) {
  script.delay = 1s;
  Asking asking = cache.obtain({"coder", "a"});
  cache.end_grant("a");
  loop.advance(1s);
  EXPECT_EQ(outcome(asking), "unavailable");
  EXPECT_THAT(script.revoked, ElementsAre(token(1)));
}

TEST_F(MintingTest, ASharedSecretIsFetchedOnceAndOutlivesTheGrant) {
  script.shared = true;
  EXPECT_EQ(ask({"coder", "a"}), bearer(1));
  cache.end_grant("a");
  EXPECT_EQ(ask({"coder", "b"}), bearer(1));
  EXPECT_THAT(script.revoked, IsEmpty());
}

TEST_F(MintingTest, AReplacedTokenIsForgottenWellAfterItExpires) {
  ask();
  ask({"idle"});
  loop.advance(100s);
  ask();
  loop.advance(Minter::known_after_expiry - 1s);
  ask();
  EXPECT_TRUE(is_known(1));
  loop.advance(100s);
  ask();
  EXPECT_FALSE(is_known(1));
  EXPECT_TRUE(is_known(2));
}

TEST_F(MintingTest, ManyGrantsTakeTurnsAtTheIssuer) {
  script.delay = 1s;
  std::vector<Asking> waiting;
  waiting.reserve(40);
  while (waiting.size() < 40) waiting.push_back(cache.obtain({"coder", std::to_string(waiting.size())}));
  loop.settle();
  EXPECT_EQ(script.fetches, Minter::max_calls_at_once);
  loop.advance(1s);
  loop.advance(1s);
  for (Asking& each : waiting) EXPECT_THAT(outcome(each), HasSubstr("Bearer"));
}

TEST_F(MintingTest, RevocationsWaitForTheirTurnUntilTheirTokensExpire) {
  script.revocation_delay = 25s;
  for (std::size_t grant = 0; grant < 5 * Minter::max_calls_at_once; ++grant) ask({"coder", std::to_string(grant)});
  cache.end_all();
  loop.settle();
  for (int round = 0; round < 5; ++round) loop.advance(script.revocation_delay);
  EXPECT_THAT(script.revoked, SizeIs(script.lifetime / script.revocation_delay * Minter::max_calls_at_once));
  EXPECT_THAT(reports, IsEmpty());
}

TEST_F(MintingTest, AnExpiredTokenIsNeverUsed) {
  script.lifetime = -1s;
  EXPECT_EQ(ask(), "unavailable");
  EXPECT_THAT(script.revoked, ElementsAre(token(1)));
  EXPECT_THAT(reports, SizeIs(1));
}

TEST(IssuersFormats, Times) {
  const WallTime time = std::chrono::system_clock::from_time_t(1767323045);
  EXPECT_EQ(format_iso_time(time), "2026-01-02T03:04:05Z");
  EXPECT_EQ(parse_iso_time("2026-01-02T03:04:05Z"), time);
  EXPECT_EQ(parse_iso_time("2026-01-02t04:34:05.25+01:30"), time + 250ms);
  for (const char* bad : {"", "2026-01-02", "2026-01-02T03:04:05", "2026-01-02T03:04:05Zx", "9999-01-02T03:04:05Z"}) {
    EXPECT_EQ(parse_iso_time(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace penstock::credentials
