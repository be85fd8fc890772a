#include <algorithm>
#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include "policy/base/formats.hpp"
#include "proxy/audit/read/filter.hpp"
#include "proxy/audit/read/totals.hpp"
#include "proxy/audit/read/verify.hpp"
#include "proxy/audit/read/views.hpp"
#include "proxy/audit/write/line_hash.hpp"
#include "proxy/audit/write/rotated.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::reports {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Lines = std::vector<std::string>;

std::string joined(const Lines& lines, std::size_t from = 0, std::size_t to = SIZE_MAX) {
  std::string text;
  for (std::size_t index = from; index < std::min(to, lines.size()); ++index) text += lines[index] + '\n';
  return text;
}

/// Builds a chain as docs/reference/audit.md describes it.
struct Forge {
  explicit Forge(int count, std::string_view key = {}) : hasher(*audit::LineHasher::create(key)) {
    for (int made = 0; made < count; ++made) add();
  }

  void add(const std::string& members = R"("event":"request","host":"a.test")") {
    const audit::LineHash prev = lines.empty() ? audit::LineHash() : hasher.hash_of(lines.back());
    lines.push_back(std::string(audit::line_opening) + std::to_string(lines.size() + 1) + ',' + members +
                    R"(,"prev":")" + std::string(prev.text()) + "\"}");
  }

  void tear_and_recover() {
    const audit::LineHash whole = lines.empty() ? audit::LineHash() : hasher.hash_of(lines.back());
    add();
    lines.back().resize(30);
    add(R"("event":"recovered","torn_lines":1,"torn":")" + std::string(hasher.extend(whole, lines.back()).text()) +
        '"');
  }

  audit::LineHasher hasher;
  Lines lines;
};

class Reading : public ::testing::Test {
 protected:
  Verdict check(const std::string& text, const Demands& demands = {}) {
    return *verify({.paths = {scratch.write("log", text)}}, demands);
  }
  /// "LINE: WHY", or "intact".
  std::string breach(const Lines& lines, const Demands& demands = {}) {
    const auto found = check(joined(lines), demands).breach;
    return found ? std::to_string(found->line) + ": " + found->why : "intact";
  }

  testing::ScratchDirectory scratch;
};

TEST_F(Reading, VerifyNamesTheFirstBadLine) {
  const std::pair<void (*)(Lines&), const char*> cases[] = {
      {[](Lines&) {}, "intact"},
      {[](Lines& lines) { lines[2].replace(lines[2].find("a.test"), 1, "b"); }, "3: this line's hash"},
      {[](Lines& lines) { lines[2].replace(audit::line_opening.size(), 1, "9"); }, "3: this line has seq 9"},
      {[](Lines& lines) { lines.erase(lines.begin() + 2); }, "3: this line has seq 4 where 3 was due"},
      {[](Lines& lines) { lines.erase(lines.begin()); }, "1: the log starts at seq 2"},
      {[](Lines& lines) { std::swap(lines[1], lines[3]); }, "2: this line has seq 4"},
      {[](Lines& lines) { lines.push_back(lines[4]); }, "6: this line has seq 5"},
      {[](Lines& lines) { lines.push_back(lines[0]); }, "6: a new chain"},
      {[](Lines& lines) { lines.emplace_back("junk"); }, "6: this line is not a record"},
      {[](Lines& lines) { lines[2].resize(30); }, "3: this line is not whole"},
      {[](Lines& lines) { lines.insert(lines.begin() + 1, ""); }, "2: this line is not whole"},
  };
  for (const auto& [change, expected] : cases) {
    Lines lines = Forge(5).lines;
    change(lines);
    EXPECT_THAT(breach(lines), ::testing::StartsWith(expected));
  }
}

TEST_F(Reading, AKeyedChainNeedsItsKeyAndAKeyNeedsItsChain) {
  EXPECT_EQ(breach(Forge(3, "one").lines, {.key = "one"}), "intact");
  EXPECT_THAT(breach(Forge(3, "one").lines), HasSubstr("the chain has a key"));
  EXPECT_THAT(breach(Forge(3, "one").lines, {.key = "two"}), HasSubstr("the key is wrong"));
  EXPECT_THAT(breach(Forge(3).lines, {.key = "one"}), HasSubstr("the key is wrong"));
}

TEST_F(Reading, ARecoveryCoversTheTornLineAndTheOneBefore) {
  for (const int before : {0, 2}) {
    Forge forge(before);
    forge.tear_and_recover();
    forge.add();
    const Verdict verdict = check(joined(forge.lines));
    EXPECT_FALSE(verdict.breach);
    EXPECT_EQ(verdict.recovered_lines, 1U);
    for (int changed = std::max(before - 1, 0); changed <= before; ++changed) {
      Lines lines = forge.lines;
      lines[changed][25] ^= 1;
      EXPECT_THAT(breach(lines), HasSubstr("does not match"));
    }
  }
  EXPECT_EQ(check(joined(Forge(2).lines) + R"({"v":1,"se)").torn_at_end, 1U);
}

TEST_F(Reading, AnAnchorShowsACutEnd) {
  const Lines lines = Forge(5).lines;
  const std::string anchor = check(joined(lines, 0, 4)).last_hash;
  EXPECT_FALSE(check(joined(lines), {.anchor = anchor}).breach);
  EXPECT_TRUE(check(joined(lines, 0, 3), {.anchor = anchor}).breach);
}

TEST_F(Reading, ChainsThatInterleaveAreEachChecked) {
  const Lines old = Forge(4).lines;
  Forge next(0);
  for (int count = 0; count < 3; ++count) next.add(R"("event":"request","host":"b.test")");
  const Lines lines{old[0], old[1], next.lines[0], old[2], next.lines[1], old[3], next.lines[2]};
  const Demands partial{.may_be_partial = true};
  EXPECT_EQ(breach(lines, partial), "intact");
  EXPECT_EQ(check(joined(lines), partial).chains, 2U);
  EXPECT_THAT(breach(lines), HasSubstr("3: a new chain"));

  Lines changed = lines;
  changed[1].replace(changed[1].find("a.test"), 1, "c");
  EXPECT_THAT(breach(changed, partial), HasSubstr("2: this line's hash"));
  for (const std::size_t index : {1U, 2U, 3U, 4U}) {
    Lines shorter = lines, longer = lines;
    shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(index));
    EXPECT_NE(breach(shorter, partial), "intact") << index;
    longer.push_back(lines[index == 2 ? 5 : index]);
    EXPECT_NE(breach(longer, partial), "intact") << index;
  }
}

TEST_F(Reading, RotatedFilesVerifyInAnyOrderButNotWithAGap) {
  const Lines lines = Forge(6).lines;
  const std::string first = scratch.write(audit::rotated_name("log", 2), joined(lines, 0, 2));
  const std::string second = scratch.write(audit::rotated_name("log", 4), joined(lines, 2, 4));
  const std::string live = scratch.write("log", joined(lines, 4));
  const auto verdict = [](Lines paths) { return *verify({.paths = std::move(paths)}, {}); };
  EXPECT_EQ(verdict({live, first, second}).records, 6U);
  for (const Lines& paths : {Lines{live, first, second}, Lines{live, second}, Lines{live}}) {
    EXPECT_FALSE(verdict(paths).breach);
  }
  EXPECT_EQ(verdict({live, first}).breach->file, live);
}

TEST_F(Reading, FollowMissesNothingAcrossSeveralRotationsOrAHalfWrittenLine) {
  const Lines lines = Forge(6).lines;
  const std::string path = scratch.write("log", lines[0] + '\n' + lines[1].substr(0, 20));
  int pauses = 0;
  Logs logs{.paths = {path}};
  logs.on_idle = [&](bool) {
    if (++pauses > 1) return false;
    std::ofstream(path, std::ios::app) << lines[1].substr(20) << '\n';
    std::filesystem::rename(path, audit::rotated_name(path, 2));
    scratch.write(audit::rotated_name("log", 4), joined(lines, 2, 4));
    scratch.write("log", joined(lines, 4));
    return true;
  };
  Lines seen;
  ASSERT_TRUE(read_entries(logs, [&](const Entry& entry) { seen.emplace_back(entry.line); }));
  EXPECT_EQ(seen, lines);
}

TEST_F(Reading, LogsMergeByTimeButEachKeepsItsOwnOrder) {
  const auto log_at = [](std::initializer_list<const char*> times) {
    Forge forge(0);
    for (const char* time : times) forge.add(std::string(R"("event":"request","time":")") + time + '"');
    return forge.lines;
  };
  const Lines a = log_at({"1", "4", "3", "7"}), b = log_at({"2", "5", "6"});
  const Logs logs{.paths = {scratch.write("a", joined(a, 2)), scratch.write("b", joined(b, 1)),
                            scratch.write(audit::rotated_name("b", 1), joined(b, 0, 1)),
                            scratch.write(audit::rotated_name("a", 2), joined(a, 0, 2))}};
  std::string times;
  ASSERT_TRUE(read_entries(logs, [&](const Entry& entry) { times += entry.time; }));
  EXPECT_EQ(times, "1243567");
  times.clear();
  ASSERT_TRUE(read_lines(logs, [&](const Line& line) { return !times.append(time_of(line.text)).empty(); }));
  EXPECT_EQ(times, "2561437");
}

TEST_F(Reading, TotalsCountEachExchangeOnceAndSkipBadLines) {
  const std::string text = R"({"event":"begin","id":"a","decision":"allow"}
{"event":"begin","id":"b","decision":"allow"}
[1]
)" + std::string(LineReader::max_line_size + 300'000, 'x') +
                           R"(
{"event":"request","id":"a","decision":"allow","bytes_down":7.0,"findings":[{"detector":"d"},3]}
{"event":"request","id":"c","decision":"deny","reason":"host_not_allowed","bytes_up":"9","port":-1})";
  Lines problems;
  Logs logs{.paths = {scratch.write("log", text)}};
  logs.on_problem = [&](const std::string& problem) { problems.push_back(problem); };
  Totals totals;
  ASSERT_TRUE(read_outcomes(logs, [&](const Entry& entry) { totals.add(entry); }));
  EXPECT_THAT((std::array{totals.exchanges, totals.allowed, totals.denied, totals.unfinished, totals.bytes_up,
                          totals.bytes_down}),
              ElementsAre(3, 2, 1, 1, 0, 7));
  EXPECT_THAT(totals.findings.rows().at(0).keys, ElementsAre("", "", "d", "", ""));
  EXPECT_THAT(problems, ElementsAre(HasSubstr("log:3:"), HasSubstr("log:4:"), HasSubstr("log:6: left out")));
}

TEST(Tally, KeepsItsSumsPastItsBound) {
  Tally tally("hosts", {"host"}, {"count"});
  for (std::size_t index = 0; index < Tally::max_rows + 50; ++index) tally.add({std::to_string(index)});
  const std::vector<Tally::Row> rows = tally.rows();
  EXPECT_EQ(rows.size(), Tally::max_rows + 1);
  EXPECT_THAT(rows.front().keys, ElementsAre("(other)"));
  EXPECT_EQ(rows.front().sums[0], 50U);
}

TEST(Views, KeepTextAsText) {
  EntryParser parser;
  const Entry entry = *parser.parse(
      "{\"event\":\"request\",\r\"tool\":\"\\u001b[2J\",\"path\":\"/\\nforged\xc2\x9b\x7f\\u202e\",\"a\\nforged\":1,"
      R"("request_headers":[["a","\r\nforged"]],"request_body":{"text":"x\nforged\u001b"}})");
  Table table = table_of_records();
  table.add(row_of(entry, "open"));
  for (const std::string& text : {table.take(), in_full(entry), ascii_json(entry.line)}) {
    EXPECT_TRUE(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); })) << text;
    EXPECT_THAT(text, ::testing::AllOf(HasSubstr("forged"), ::testing::Not(HasSubstr("\nforged"))));
  }
  const std::string escaped = ascii_json(entry.line);
  EXPECT_EQ(EntryParser().parse(escaped)->path, entry.path);
}

TEST(Filter, ReadsTimesAsPeopleWriteThem) {
  const WallTime now = *parse_iso_time("2026-01-02T03:00:00Z");
  const std::pair<const char*, const char*> cases[] = {{"10m", "2026-01-02T02:50:00Z"},
                                                       {"2026-01-01", "2026-01-01T00:00:00Z"},
                                                       {"2026-01-01 10:30", "2026-01-01T10:30:00Z"},
                                                       {"2026-01-01T10:30:05", "2026-01-01T10:30:05Z"},
                                                       {"2026-01-01T10:30:00+02:00", "2026-01-01T08:30:00Z"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(format_iso_time(*parse_moment(text, now)), expected);
  for (const char* text : {"10", "yesterday", "2026-13-01"}) EXPECT_FALSE(parse_moment(text, now)) << text;
}

}  // namespace
}  // namespace penstock::reports
