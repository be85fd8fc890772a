#include "proxy/pipeline/relay/body_pump.hpp"

#include <gmock/gmock.h>

#include "proxy/net/loop.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::pipeline {
namespace {

using ::testing::ElementsAre;

constexpr std::int32_t mib = 1 << 20;

/// 12 MiB from a peer that has use for a window of 3 MiB.
struct Origin final : http::Source {
  net::Task<Result<http::Chunk>> read() override {
    if (makes_its_reader_wait) co_await net::Loop::current().defer();
    co_return http::Chunk{piece, --pieces == 0};
  }
  void widen(std::int32_t window) override { windows.push_back(window); }
  std::int32_t useful_window() const override { return 3 * mib; }

  std::string piece = std::string(mib / 16, 'x');
  int pieces = 12 * 16;
  bool makes_its_reader_wait = true;
  std::vector<std::int32_t> windows;
};

struct QuickSink final : http::Sink {
  void write(std::string_view /*data*/) override {}
  void finish(const http::Fields& /*trailers*/) override {}
  bool full() const override { return false; }
  bool keeps_up() const override { return true; }
  net::Task<Status> flush() override { co_return Status(); }
};

struct Windows : ::testing::Test {
  /// Returns what the windows were charged.
  std::size_t pump(std::size_t memory) {
    net::MemoryBudget budget(memory);
    net::MemoryCharge charge(budget.account_of("client"));
    net::Deadline deadline(std::chrono::hours(1));
    std::uint64_t bytes = 0;
    QuickSink sink;
    BodyPump body(bytes, deadline, std::chrono::hours(1), Meter(nullptr, policy::Limit::Kind::download));
    body.widen_in_time(origin, charge);
    EXPECT_TRUE(loop.run(body.run(origin, sink)));
    return charge.size();
  }

  testing::TestLoop loop;
  Origin origin;
};

TEST_F(Windows, DoubleUpToWhatIsUsefulAndAreCharged) {
  EXPECT_EQ(pump(256U << 20U), 3U << 20U);
  EXPECT_THAT(origin.windows, ElementsAre(mib / 2, mib, 2 * mib, 3 * mib));
}

TEST_F(Windows, DoNotDoubleWhileTheReaderIsBehind) {
  origin.makes_its_reader_wait = false;
  pump(256U << 20U);
  EXPECT_THAT(origin.windows, ElementsAre(mib / 2));
}

TEST_F(Windows, StopWhereMemoryIsNotPlentiful) {
  pump(4U << 20U);
  EXPECT_THAT(origin.windows, ElementsAre(mib / 2, mib));
}

}  // namespace
}  // namespace penstock::pipeline
