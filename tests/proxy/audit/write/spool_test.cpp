#include "proxy/audit/write/spool.hpp"

#include <gmock/gmock.h>

#include "proxy/os/file.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::audit {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string members(std::string_view event, char id) {
  return R"("time":"t","event":")" + std::string(event) + R"(","id":")" + std::string(32, id) + '"';
}

class Spooling : public ::testing::Test {
 protected:
  /// As a new process would, after one that was killed.
  std::vector<std::string> reopen(std::string_view key = {}) {
    spool.reset();
    spool = *Spool::open(log, key);
    remains = spool->recover(log);
    std::vector<std::string> found;
    for (const Spool::Kept& kept : remains.value_or(Spool::Remains()).records) found.push_back(kept.members);
    return found;
  }

  testing::ScratchDirectory scratch;
  Destination log = *Destination::open(scratch.path("log"));
  std::unique_ptr<Spool> spool;
  std::optional<Spool::Remains> remains;
};

TEST_F(Spooling, GivesBackInOrderWhatTheLogLacks) {
  reopen();
  EXPECT_FALSE(remains);
  const Cell freed = spool->put(members("request", '0'));
  for (const std::string& each : {members("begin", '1'), members("begin", '2'), members("begin", '3'),
                                  members("request", '4'), members("request", '5')}) {
    spool->put(each);
  }
  spool->free(freed);
  spool->put(members("tunnel", '2'));
  ASSERT_TRUE(
      log.write_some(members("request", '3') + '\n' + members("request", '4') + '\n' + members("request", '5')));
  const auto lacking = ElementsAre(members("begin", '1'), members("request", '5'), members("tunnel", '2'));
  EXPECT_THAT(reopen(), lacking);
  EXPECT_THAT(reopen(), lacking);
  spool->remove();
  reopen();
  EXPECT_FALSE(remains);
}

TEST_F(Spooling, TakesNoRecordFromSomeoneWithoutTheKey) {
  reopen();
  spool->put(members("request", '1'));
  EXPECT_THAT(reopen("key"), IsEmpty());
  EXPECT_EQ(remains->unreadable, 1U);
}

TEST_F(Spooling, SaysWhenARecordHasNoRoom) {
  reopen();
  EXPECT_EQ(spool->put(std::string(1001, 'x')), Cell::none);
  for (std::size_t count = 0; count < Spool::cell_count; ++count) ASSERT_NE(spool->put("x"), Cell::none);
  EXPECT_EQ(spool->put("x"), Cell::none);
}

TEST_F(Spooling, ReadsVersion1) {
  const std::string header = "penstock spool 1" + std::string(1008, '\0');
  scratch.write(".log.spool", header + "\1\0\0\0\0\0\0\0\xe4\x60\xb7\x10\xd3\xba\x15\x45\6\0\0\0\0\0\0\0"s + "sample");
  EXPECT_THAT(reopen(), ElementsAre("sample"));
}

}  // namespace
}  // namespace penstock::audit
