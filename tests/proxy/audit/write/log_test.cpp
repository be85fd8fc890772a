#include "proxy/audit/write/log.hpp"

#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include <fcntl.h>
#include <gmock/gmock.h>
#include <openssl/sha.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/write/id.hpp"
#include "proxy/audit/write/line_hash.hpp"
#include "proxy/audit/write/rotated.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::audit {
namespace {

using namespace std::literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::StartsWith;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

// Written by the first release. Later ones must still carry it on, so never regenerate it.
std::string sample() { return *read_file("tests/proxy/audit/write/version-1.jsonl", 1 << 20); }

std::string sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hex_encode(hash);
}

/// Checks each line's number and link, but for a torn one. Returns how many lines there are.
int verify(std::string_view text, int torn_line = 0) {
  EXPECT_TRUE(text.ends_with('\n'));
  std::string previous(64, '0');
  int number = 0;
  while (!text.empty() && !::testing::Test::HasFailure()) {
    const std::string line(take_until(text, '\n'));
    if (++number != torn_line) {
      EXPECT_THAT(line, StartsWith(R"({"v":1,"seq":)" + std::to_string(number) + R"(,"time":)"));
      EXPECT_THAT(line, EndsWith(R"(,"prev":")" + previous + "\"}"));
    }
    previous = sha256(line);
  }
  return number;
}

/// The records that were written, and those that `lost` records stand for.
int accounted_for(std::string_view text) {
  constexpr std::string_view lost = R"("event":"lost","message":")";
  int count = 0;
  while (!text.empty()) {
    const std::string line(take_until(text, '\n'));
    const auto at = line.find(lost);
    count += at == std::string::npos ? 1 : std::stoi(line.substr(at + lost.size()));
  }
  return count;
}

// The writer is a real thread: this waits for it, and says nothing of how fast it is.
bool eventually(const auto& condition) {
  for (int tries = 0; tries < 10000; ++tries, std::this_thread::sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

class AuditLog : public ::testing::Test {
 protected:
  std::unique_ptr<Log> open(Bounds bounds = {}) const {
    auto log = Log::open(path, clock, bounds);
    if (!log) throw std::runtime_error(log.error().message);
    return std::move(*log);
  }

  /// Fills `reports`, which may be read once the log is closed.
  std::unique_ptr<Log> open(Bounds bounds, const Keeping& keeping) {
    auto log = Log::open(path, clock, bounds, [this](const std::string& text) { reports.push_back(text); }, keeping);
    if (!log) throw std::runtime_error(log.error().message);
    return std::move(*log);
  }

  std::string refusal(const std::string& other_path) const {
    const auto log = Log::open(other_path, clock);
    return log ? "opened" : log.error().message;
  }

  std::string content() const { return *read_file(path, 1 << 26); }

  std::string all_content() const {
    std::string text;
    for (const std::string& file : rotated_files(path)) text += *read_file(file, 1 << 26);
    return text + content();
  }

  /// Makes the log's path a pipe that holds one page, and returns its reading end.
  Descriptor make_pipe() const {
    ::mkfifo(path.c_str(), 0600);
    Descriptor reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
    ::fcntl(reader.get(), F_SETPIPE_SZ, 4096);
    return reader;
  }

  static void drain(const Descriptor& reader, std::string& into) {
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = ::read(reader.get(), block.data(), block.size())) > 0;)
      into.append(block.data(), count);
  }

  testing::ScratchDirectory scratch;
  testing::ManualClock clock;
  std::vector<std::string> reports;
  const std::string path = scratch.path("audit.jsonl");
  const std::string kilobyte = std::string(1000, 'x');
};

TEST_F(AuditLog, WritesFormatVersionOne) {
  clock.advance(std::chrono::sys_days(2026y / 1 / 2) + 3h + 4min + 5s - clock.wall_time());
  const Finding findings[] = {{"known_secret", "request_body", "mask"}, {"known_secret", "query", "log"}};
  auto log = open();
  log->write({.event = Event::start});
  clock.advance(678ms);
  log->write({.id = "0f3a5c7e9b1d2f4a6c8e0b3d5f7a9c1e",
              .tool = "coder",
              .client = "172.18.0.5:40022",
              .protocol = "http/1.1",
              .method = "POST",
              .scheme = "https",
              .host = "api.example.com",
              .port = 443,
              .path = "/v1/messages",
              .decision = Decision::allow,
              .rule = "coder.allow[2]",
              .credential = "model",
              .address = "203.0.113.7",
              .status = 200,
              .bytes_up = 812,
              .bytes_down = 4096,
              .duration = 903200us,
              .findings = findings});
  clock.advance(331ms);
  log->write({.event = Event::tunnel,
              .host = "db.example.com",
              .port = 5432,
              .decision = Decision::deny,
              .reason = Reason::port_not_allowed,
              .message = "no rule allows port 5432",
              .status = 403,
              .bytes_up = 0,
              .duration = 42us});
  log->write({.event = Event::stop});
  log.reset();
  EXPECT_EQ(content(), sample());
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
}

TEST_F(AuditLog, CarriesOnALogOfFormatVersionOne) {
  scratch.write("audit.jsonl", sample());
  open()->write({.event = Event::start});
  EXPECT_THAT(content(), StartsWith(sample()));
  EXPECT_EQ(verify(content()), 5);
}

TEST_F(AuditLog, CarriesOnAfterAVeryLongLine) {
  for (int restart = 0; restart < 3; ++restart) open()->write({.path = std::string(65536, '\xff')});
  EXPECT_EQ(verify(content()), 3);
}

TEST_F(AuditLog, KeepsALineTornAnywhereAndVouchesForIt) {
  const std::string whole = sample();
  for (const int line : {1, 4}) {
    const auto start = whole.find(R"({"v":1,"seq":)" + std::to_string(line));
    const auto end = whole.find('\n', start);
    const std::string link = whole.substr(end - 66, 64);
    for (auto size = start + 1; size < end; ++size) {
      scratch.write("audit.jsonl", whole.substr(0, size));
      open()->write({});
      ASSERT_THAT(content(), StartsWith(whole.substr(0, size) + '\n'));
      ASSERT_EQ(verify(content(), line), line + 2) << size;
      const std::string torn = sha256(link + whole.substr(start, size - start));
      ASSERT_THAT(content(), HasSubstr(R"("event":"recovered","torn_lines":1,"torn":")" + torn));
    }
  }
  scratch.write("audit.jsonl", whole + std::string(100000, '\0'));
  open()->write({});
  EXPECT_EQ(verify(content(), 5), 7);
}

TEST_F(AuditLog, ALineThatLacksOnlyItsNewlineIsWhole) {
  scratch.write("audit.jsonl", sample().substr(0, sample().size() - 1));
  open()->write({});
  EXPECT_EQ(verify(content()), 5);
}

TEST_F(AuditLog, RecoversFromATornRecovery) {
  scratch.write("audit.jsonl", "{\"v\n{\"v\":1,\"seq\":2,\"ti");
  open().reset();
  const std::string torn = sha256(sha256(std::string(64, '0') + "{\"v") + R"({"v":1,"seq":2,"ti)");
  EXPECT_THAT(content(), HasSubstr(R"({"v":1,"seq":3,)"));
  EXPECT_THAT(content(), HasSubstr(R"("torn_lines":2,"torn":")" + torn));
}

TEST(AuditLinker, IsHmacSha256WithAKey) {
  auto hasher = LineHasher::create("Jefe");
  for (int use = 0; use < 2; ++use) {  // RFC 4231 4.3
    EXPECT_EQ(hasher->hash_of("what do ya want for nothing?").text(),
              "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  }
}

TEST_F(AuditLog, WarnsOfAChangedKey) {
  scratch.write("audit.jsonl", sample());
  open({}, {.key = "first"})->write({});
  EXPECT_THAT(std::exchange(reports, {}), ElementsAre(HasSubstr("audit.key has changed")));
  open({}, {.key = "first"})->write({});
  EXPECT_THAT(reports, ElementsAre());
}

TEST_F(AuditLog, RotatesWithTheChainRunningOn) {
  for (int restart = 0; restart < 2; ++restart) {
    const auto log = open({}, {.sync = true, .rotation = Rotation{4000}});
    for (int i = 0; i < 10; ++i) log->write({.path = kilobyte});
  }
  EXPECT_EQ(verify(all_content()), 20);
  ASSERT_EQ(rotated_files(path).size(), 6U);
  EXPECT_EQ(rotated_files(path).front(), path + ".000000000000003");
}

TEST_F(AuditLog, KeepsOnlyTheNewestRotatedFilesAndOtherPeoplesFiles) {
  const std::string stranger = scratch.write("audit.jsonl.1", "kept");
  {
    const auto log = open({}, {.rotation = Rotation{1000, 2}});
    for (int i = 0; i < 6; ++i) log->write({.path = kilobyte});  // Each is too large for any file.
  }
  EXPECT_THAT(rotated_files(path), ElementsAre(rotated_name(path, 4), rotated_name(path, 5)));
  EXPECT_TRUE(read_file(stranger, 10));
}

TEST_F(AuditLog, CarriesOnFromAnyPointOfARotation) {
  scratch.write("audit.jsonl.000000000000004", sample());
  open()->write({});
  EXPECT_EQ(verify(all_content()), 5);
  scratch.write("audit.jsonl", "");
  open()->write({});
  EXPECT_EQ(verify(all_content()), 5);
  scratch.write("audit.jsonl", R"({"v":1,"seq":5,"ti)");
  open()->write({});
  EXPECT_EQ(verify(all_content(), 5), 7);
}

TEST_F(AuditLog, GoesOnWritingRatherThanRotateOverAnotherChain) {
  scratch.write("audit.jsonl", sample());
  const std::string other = scratch.write("audit.jsonl.000000000000004", "other");
  open({}, {.rotation = Rotation{1000}})->write({.path = kilobyte});
  EXPECT_EQ(verify(content()), 5);
  EXPECT_EQ(*read_file(other, 10), "other");
  EXPECT_THAT(reports, ElementsAre(HasSubstr("is not rotated")));
}

TEST_F(AuditLog, SyncAndRotationNeedAFile) {
  EXPECT_THAT(Log::open(std::nullopt, clock, {}, {}, {.sync = true}).error().message, HasSubstr("regular file"));
  ASSERT_EQ(::symlink(scratch.write("real", "").c_str(), path.c_str()), 0);
  EXPECT_THAT(Log::open(path, clock, {}, {}, {.rotation = Rotation{1000}}).error().message, HasSubstr("is a link"));
}

TEST_F(AuditLog, ACommitSaysWhetherTheRecordIsInTheFile) {
  const auto log = open({}, {.sync = true});
  const auto commit = [&] {
    const auto outcome = std::make_shared<std::atomic<int>>(-1);
    log->write({.path = kilobyte});
    log->commit([outcome](bool on_disk) { *outcome = on_disk ? 1 : 0; });
    return eventually([&] { return *outcome >= 0; }) && *outcome == 1;
  };
  EXPECT_TRUE(commit());
  EXPECT_EQ(verify(content()), 1);

  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{.rlim_cur = 1500, .rlim_max = usual.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &small);
  bool committed = commit();
  if (!committed) committed = commit();
  ::setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_FALSE(committed);
  EXPECT_TRUE(eventually([&] { return log->available(); }));
  EXPECT_TRUE(commit());
  EXPECT_EQ(verify(content()), 4);
}

TEST_F(AuditLog, AClientsBytesCannotForgeALine) {
  open()->write({.path = "/\"}\n{\"v\":1\x1b[2J\xff"});
  EXPECT_EQ(verify(content()), 1);
  EXPECT_THAT(content(), HasSubstr(R"("path":"/\"}\n{\"v\":1\u001b[2J\ufffd",)"));
}

TEST_F(AuditLog, RefusesWhatItCannotOwn) {
  for (const auto* text : {"version: 1\n", "{\"v\":2,\"seq\":9,\"time\":\"\"}\n"}) {
    EXPECT_THAT(refusal(scratch.write("other", text)), HasSubstr("does not end in an audit record"));
    EXPECT_EQ(*read_file(scratch.path("other"), 100), text);
  }
  EXPECT_THAT(refusal(scratch.path("none/audit.jsonl")), HasSubstr("No such file"));
  EXPECT_THAT(refusal(scratch.path()), HasSubstr("Is a directory"));
  ::mkfifo(scratch.path("pipe").c_str(), 0600);
  EXPECT_THAT(refusal(scratch.path("pipe")), HasSubstr("start the reader first"));
  const auto first = open();
  EXPECT_THAT(refusal(path), HasSubstr("another process is writing"));
}

TEST_F(AuditLog, StartsANewChainOnStdout) {
  for (int process = 0; process < 2; ++process) {
    ::testing::internal::CaptureStdout();
    (*Log::open(std::nullopt, clock))->write({});
    EXPECT_EQ(verify(::testing::internal::GetCapturedStdout()), 1);
  }
}

TEST_F(AuditLog, WritesALoneRecordWithoutBeingClosed) {
  const auto log = open();
  for (int count = 1; count <= 3; ++count) {
    log->write({});
    ASSERT_TRUE(eventually([&] { return std::ranges::count(content(), '\n') == count; }));
  }
}

TEST_F(AuditLog, KeepsOneChainAndDistinctIdsAcrossThreads) {
  {
    const auto log = open();
    std::array<std::jthread, 4> workers;
    for (auto& worker : workers) {
      worker = std::jthread([&] {
        for (int i = 0; i < 2500; ++i) log->write({.id = Id::generate().text()});
      });
    }
  }
  const std::string text = content();
  EXPECT_EQ(verify(text), 10000);
  std::set<std::string> ids;
  for (auto at = text.find(R"("id":)"); at != std::string::npos; at = text.find(R"("id":)", at + 1))
    ids.insert(text.substr(at + 5, 34));
  ASSERT_EQ(ids.size(), 10000U);
  EXPECT_THAT(*ids.begin(), MatchesRegex(R"("[0-9a-f]{32}")"));
}

TEST_F(AuditLog, IsUnavailableWhileTheDiskIsFullAndLosesNothing) {
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{.rlim_cur = 1500, .rlim_max = usual.rlim_max};
  CaptureStderr();
  auto log = open();
  ::setrlimit(RLIMIT_FSIZE, &small);
  for (int i = 0; i < 3; ++i) log->write({.path = kilobyte});
  const bool failed = eventually([&] { return !log->available(); });
  log->write({});
  ::setrlimit(RLIMIT_FSIZE, &usual);
  const bool recovered = eventually([&] { return log->available(); });
  log.reset();
  EXPECT_EQ(GetCapturedStderr(), "penstock: the audit log is unavailable, so new requests get 503: cannot write to " +
                                     path + ": File too large\npenstock: the audit log is being written again\n");
  EXPECT_TRUE(failed && recovered);
  EXPECT_EQ(verify(content()), 4);
}

TEST_F(AuditLog, IsUnavailableWhileAReaderLagsAndCountsWhatItCannotHold) {
  const Descriptor reader = make_pipe();
  CaptureStderr();
  auto log = open({.backlog = 100'000, .memory = 200'000});
  for (int i = 0; i < 50; ++i) log->write({.path = kilobyte});
  EXPECT_TRUE(log->available());
  for (int i = 50; i < 500; ++i) log->write({.path = kilobyte});
  EXPECT_FALSE(log->available());

  std::string text;
  EXPECT_TRUE(eventually([&] {
    drain(reader, text);
    return accounted_for(text) == 500 && log->available();
  }));
  log.reset();
  drain(reader, text);
  EXPECT_EQ(GetCapturedStderr(),
            "penstock: the audit log is unavailable, so new requests get 503: its backlog is full\n"
            "penstock: the audit log is being written again\n");
  EXPECT_LT(verify(text), 200);
  EXPECT_EQ(accounted_for(text), 500);
}

void share(Log& log) {
  std::promise<bool> shared;
  log.share([&shared](bool done) { shared.set_value(done); });
  EXPECT_TRUE(shared.get_future().get());
}

TEST_F(AuditLog, OneThatJoinsKeepsTheChainAndRotatesOnlyOnceItIsAlone) {
  Keeping keeping{.rotation = Rotation{.max_size = 64 << 10}};
  auto old = open({}, keeping);
  keeping.joins = old->key_check();
  EXPECT_FALSE(Log::open(path, clock, {}, {}, keeping));
  share(*old);
  auto next = open({}, keeping);
  EXPECT_THAT(refusal(path), HasSubstr("another process is writing"));
  for (int i = 0; i < 100; ++i) {
    for (Log* log : {old.get(), next.get()}) {
      log->write({.path = kilobyte});
      log->commit([](bool /*on_disk*/) {});
    }
  }
  EXPECT_TRUE(eventually([&] { return std::ranges::count(content(), '\n') == 200; }));
  EXPECT_TRUE(rotated_files(path).empty());
  old.reset();
  next->write({});
  next.reset();
  EXPECT_EQ(rotated_files(path).size(), 1U);
  EXPECT_EQ(verify(all_content()), 201);
}

TEST_F(AuditLog, OneWithAnotherKeyJoinsOnlyAnotherFile) {
  const auto old = open();
  share(*old);
  const Keeping keeping{.key = "another", .joins = old->key_check()};
  EXPECT_THAT(Log::open(path, clock, {}, {}, keeping).error().message, HasSubstr("another audit.key"));
  EXPECT_TRUE(Log::open(scratch.path("other"), clock, {}, {}, keeping));
}

TEST_F(AuditLog, ClosesDespiteAStuckPipeAndSaysWhatWasLost) {
  const Descriptor reader = make_pipe();
  CaptureStderr();
  auto log = open({.last_flush = 0s});
  for (int i = 0; i < 200; ++i) log->write({.path = kilobyte});
  log.reset();
  const auto message = GetCapturedStderr();
  std::string text;
  drain(reader, text);
  EXPECT_THAT(message,
              StartsWith("penstock: " + std::to_string(200 - verify(text)) + " audit records could not be written"));
}

TEST_F(AuditLog, SurvivesItsReaderGoingAway) {
  Descriptor reader = make_pipe();
  CaptureStderr();
  auto log = open({.last_flush = 0s});
  reader = {};
  log->write({});
  EXPECT_TRUE(eventually([&] { return !log->available(); }));
  log.reset();
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("Broken pipe"));
}

}  // namespace
}  // namespace penstock::audit
