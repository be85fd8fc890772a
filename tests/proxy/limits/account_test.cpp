#include "proxy/limits/account.hpp"

#include <deque>
#include <random>

#include <gmock/gmock.h>

#include "proxy/limits/limiter.hpp"
#include "proxy/limits/memory_ledger.hpp"
#include "tests/support/manual_clock.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;
using policy::Limit;
using ::testing::HasSubstr;
using enum Limit::Kind;

/// Counts in memory, but is used as a store would be.
class CountingLedger final : public Ledger {
 public:
  explicit CountingLedger(const Clock& clock) : inner_(clock, 1) {}

  bool is_shared(const policy::Limit& /*limit*/) const override { return true; }
  net::Task<Status> take(std::vector<Draw*> draws, const Client& client) override {
    ++takes;
    return inner_.take(std::move(draws), client);
  }
  net::Task<Result<std::uint64_t>> used(const policy::Limit& limit, const Client& client) override {
    return inner_.used(limit, client);
  }
  void give_back(const Draw& draw, const Client& client, std::uint64_t amount) override {
    inner_.give_back(draw, client, amount);
  }

  void charge(const Draw& draw, const Client& client, std::uint64_t amount) override {
    inner_.charge(draw, client, amount);
  }

  int takes = 0;

 private:
  MemoryLedger inner_;
};

class AccountTest : public ::testing::Test {
 protected:
  std::unique_ptr<Account> account(std::uint64_t client = 0) { return limiter.account_for(limits, {}, client); }

  static std::uint64_t move(Account& account, std::uint64_t size, Limit::Kind kind = upload) {
    if (account.try_spend(kind, size)) return size;
    const Result<std::uint64_t> spent = account.spend(kind, size, 1).result();
    return spent ? *spent : 0;
  }
  /// Uses up what is left, and says how much that was.
  std::uint64_t drain(std::uint64_t client = 0) { return move(*account(client), 1'000'000'000); }

  testing::ManualClock clock;
  CountingLedger shared{clock};
  Limiter limiter{clock};
  std::vector<Limit> limits{{upload, 1000, 60s, Limit::Per::tool, "u"}};
};

TEST_F(AccountTest, WithoutABudgetThereIsNone) {
  limits = {{requests, 1, 60s, Limit::Per::tool, "r"}};
  EXPECT_EQ(account(), nullptr);
}

TEST_F(AccountTest, ABudgetComesBackAfterItsPeriod) {
  EXPECT_EQ(drain(), 1000);
  clock.advance(20s);
  const Status refused = account()->open(0).result();
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().reason, Reason::budget_exhausted);
  EXPECT_EQ(refused.error().message, "the tool's limit {upload: 1KB/min} is used up; retry in 41 s");
  clock.advance(40s);
  EXPECT_EQ(drain(), 0);
  clock.advance(1s);
  EXPECT_EQ(drain(), 1000);
}

TEST_F(AccountTest, AKnownSizeIsSetAsideWholeOrNotAtAll) {
  auto first = account();
  ASSERT_TRUE(first->open(600).result());
  EXPECT_THAT(account()->open(401).result().error().message, HasSubstr("has no room for 401 more bytes; retry in"));
  EXPECT_THAT(account()->open(1001).result().error().message, HasSubstr("more than the whole budget"));
  clock.advance(10s);
  EXPECT_EQ(move(*first, 100), 100);
  EXPECT_FALSE(account()->open(401).result());
  first.reset();
  EXPECT_EQ(drain(), 900);
}

TEST_F(AccountTest, ARefusalUsesUpNothing) {
  limits.push_back({download, 10, 60s, Limit::Per::tool, "d"});
  const auto refunded = account();
  ASSERT_TRUE(refunded->open(300).result());
  EXPECT_EQ(move(*refunded, 200), 200);
  refunded->refund();
  EXPECT_FALSE(account()->expect(download, 11).result());
  EXPECT_EQ(move(*account(), 11, download), 10);
  EXPECT_FALSE(account()->open(300).result());
  EXPECT_EQ(drain(), 1000);
}

TEST_F(AccountTest, TheTightestOfSeveralBudgetsDecides) {
  limits.push_back({upload, 400, 60s, Limit::Per::client, "c"});
  EXPECT_THAT((std::array{drain(1), drain(1), drain(2), drain(3)}), ::testing::ElementsAre(400, 0, 400, 200));
}

TEST_F(AccountTest, AStreamSeldomAsksASharedLedger) {
  limiter.share(shared);
  limits[0].count = 100'000'000;
  auto stream = account();
  for (int chunk = 0; chunk < 1000; ++chunk) ASSERT_EQ(move(*stream, 1000), 1000);
  EXPECT_LE(shared.takes, 10);
  stream.reset();
  EXPECT_EQ(drain(), 99'000'000);
}

TEST_F(AccountTest, NoWindowHoldsTooMuchThoughBytesAreTakenAhead) {
  limiter.share(shared);
  limits[0].count = 100'000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable.
  std::array<std::unique_ptr<Account>, 4> streams;
  std::deque<std::pair<Instant, std::uint64_t>> sent;
  std::uint64_t in_window = 0;
  std::uint64_t fullest = 0;
  for (int step = 0; step < 20'000; ++step) {
    clock.advance(std::chrono::milliseconds(random() % 500 == 0 ? 30'000 : random() % 100));
    auto& stream = streams[random() % streams.size()];
    if (!stream || random() % 50 == 0) {
      stream = account();
      stream->open(random() % 2 * 20'000).result();
    }
    in_window += sent.emplace_back(clock.now(), move(*stream, 1 + random() % 900)).second;
    for (; sent.front().first + 60s <= clock.now(); sent.pop_front()) in_window -= sent.front().second;
    fullest = std::max(fullest, in_window);
  }
  EXPECT_LE(fullest, 100'000);
  EXPECT_GT(fullest, 95'000);
}

}  // namespace
}  // namespace penstock::limits
