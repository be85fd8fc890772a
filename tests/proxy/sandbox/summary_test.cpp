#include "proxy/sandbox/summary.hpp"

#include <algorithm>

#include <gmock/gmock.h>

namespace penstock::sandbox {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Summary, StaysShortHoweverMuchIsRefused) {
  Summary summary;
  EXPECT_EQ(summary.text({"log"}, {}), "");
  for (std::uint16_t port = 1; port <= 500; ++port) {
    summary.add({"GET", "api.test", port, "/", Reason::denied_by_rule});
    summary.add("the same message");
  }
  const std::string text = summary.text({"log"}, {});
  EXPECT_THAT(text, HasSubstr("refused 500 requests"));
  EXPECT_THAT(text, EndsWith("and 490 more in the log\n"));
  EXPECT_EQ(std::ranges::count(text, '\n'), Summary::max_entries + 3);
}

TEST(Summary, IsSafeToShowAndToPaste) {
  Summary summary;
  summary.add({"POST", "api.test", 443, "/\x1b[2J", Reason::path_not_allowed, "", "POST api.test/';id;'"});
  const std::string text = summary.text({"log"}, {});
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_THAT(text, EndsWith("--allow 'POST api.test/'\\'';id;'\\'''\n"));
}

}  // namespace
}  // namespace penstock::sandbox
