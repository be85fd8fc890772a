#include "policy/redaction/scanner.hpp"

#include <gtest/gtest.h>

#include "tests/policy/redaction/allocations.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

const std::string secret = "correct-horse-battery";

TEST(Scanner, GivesTheSameResultHoweverTheBytesAreCut) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    Samples samples(seed);
    const auto secrets = samples.tangled_secrets(seed % 2 == 0 ? "ab" : "aaaaaaaab*");
    const Matcher matcher = matcher_of(secrets);
    const std::string text = samples.text_around(secrets);
    const std::string masked = mask_slowly(text, secrets);
    const bool found = masked != text;

    for (const Action action : {Action::mask, Action::block, Action::log, Action::none}) {
      Stream stream(matcher, action);
      stream.feed_in_pieces(text, samples, samples.between(1, 80));
      ASSERT_EQ(stream.scanner.findings().size(), found && action != Action::none ? 1U : 0U);
      ASSERT_EQ(stream.cut, found && action == Action::block);
      if (stream.cut) {
        ASSERT_TRUE(text.starts_with(stream.sent) && masked.starts_with(stream.sent));
      } else {
        ASSERT_EQ(stream.sent, action == Action::mask ? masked : text);
      }
    }
  }
}

TEST(Scanner, MasksOrCutsASecretWithSpacesAndNeverGivesItOutWhole) {
  int cuts = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Samples samples(seed);
    const auto secrets = samples.tangled_secrets("abcdefg \n");
    const Matcher matcher = matcher_of(secrets);
    const std::string text = samples.text_around(secrets);
    Stream stream(matcher, Action::mask);
    stream.feed_in_pieces(text, samples, 200);
    cuts += stream.cut ? 1 : 0;
    ASSERT_EQ(stream.sent, mask_slowly(stream.cut ? stream.sent : text, secrets));
  }
  EXPECT_GT(cuts, 0);
}

TEST(Scanner, MasksASecretAsLongAsTheBoundInsideALongerRun) {
  Samples samples(1);
  const std::string long_secret = samples.text(Scanner::max_held);
  const Matcher matcher = matcher_of({long_secret, secret});
  const std::string text = samples.text(9000) + long_secret + samples.text(5000) + secret + samples.text(9000);
  for (const std::size_t max_piece : {1, 100, 5000, 20000}) {
    Stream stream(matcher, Action::mask);
    stream.feed_in_pieces(text, samples, max_piece);
    EXPECT_EQ(stream.sent, mask_slowly(text, {long_secret, secret})) << max_piece;
  }
}

TEST(Scanner, CutsASecretLongerThanTheBound) {
  const std::string long_secret = Samples(1).text(Scanner::max_held + 100);
  const Matcher matcher = matcher_of({long_secret});
  Stream stream(matcher, Action::mask);
  stream.feed(long_secret.substr(0, Scanner::max_held + 10));
  stream.feed(long_secret.substr(Scanner::max_held + 10), true);
  EXPECT_TRUE(stream.cut);
  EXPECT_EQ(stream.sent, long_secret.substr(0, 10));
}

TEST(Scanner, HoldsTheTrailingRunWhateverTheSecretsAre) {
  const Matcher matcher = matcher_of({secret, "a secret with spaces"});
  const std::vector<std::pair<std::string, std::size_t>> held_of_chunk = {
      {"data: 1\n\n", 0},
      {"key correct-horse", 13},
      {"key xorrect-horse", 13},
      {"a secret ", 0},
      {"a secret with spaces", 6},
      {"ab\x7F", 0},
      {"ab\xC3\xA9!~", 2},
      {std::string(50, 'x') + ' ' + std::string(100, 'x'), 100},
      {std::string(10000, 'x'), Scanner::max_held},
  };
  for (const auto& [chunk, held] : held_of_chunk) {
    Stream stream(matcher, Action::mask);
    stream.feed(chunk);
    EXPECT_EQ(chunk.size() - stream.sent.size(), held) << chunk;
    EXPECT_EQ(stream.scanner.holding(), held > 0);
    EXPECT_EQ(stream.scanner.release().size(), held);
    EXPECT_FALSE(stream.scanner.holding());
  }
}

TEST(Scanner, MasksAPasswordInAnyAlphabetWhereverItIsCut) {
  const Matcher matcher = matcher_of({}, {});
  for (const std::string password :
       {"grüße-77", R"(gr\u00fc\u00dfe-77)", "gr%C3%BC%C3%9Fe-77", "ab7@cd8", R"(a%2F\u00fc&amp;7)"}) {
    const std::string text = "see postgres://jürgen:" + password + "@db now";
    for (std::size_t split = 1; split < text.size(); ++split) {
      Stream stream(matcher, Treatment::text(Action::mask));
      stream.feed(text.substr(0, split));
      stream.feed(text.substr(split), true);
      EXPECT_EQ(stream.sent, "see postgres://jürgen:" + stars(password.size()) + "@db now") << split;
    }
  }
}

TEST(Scanner, HoldsNothingWhenItWillChangeNothing) {
  const Matcher some = matcher_of({secret});
  const Matcher only_short = matcher_of({"short"});
  for (Stream stream : {Stream(some, Action::log), Stream(some, Action::none), Stream(only_short, Action::mask)}) {
    stream.feed("correct-horse");
    EXPECT_EQ(stream.sent, "correct-horse");
  }
}

TEST(Scanner, CutsForGoodWhenAMatchCompletesAfterARelease) {
  const Matcher matcher = matcher_of({secret});
  for (std::size_t split = 1; split < secret.size(); ++split) {
    Stream stream(matcher, Action::mask);
    stream.feed(secret.substr(0, split));
    EXPECT_EQ(stream.scanner.release(), secret.substr(0, split));
    for (const char c : secret.substr(split)) stream.feed({c});
    EXPECT_TRUE(stream.cut);
    EXPECT_EQ(stream.scanner.release(), "");
    stream.feed("clean text", true);
    EXPECT_TRUE(stream.cut);
    EXPECT_EQ(stream.sent, "");
    EXPECT_EQ(stream.scanner.findings().begin()->detector, "known_secret");
  }
}

TEST(Scanner, StillMasksAfterARelease) {
  const Matcher matcher = matcher_of({secret});
  Stream stream(matcher, Action::mask);
  stream.feed(secret);
  EXPECT_EQ(stream.scanner.release(), std::string(secret.size(), '*'));
  stream.feed(secret.substr(0, 5));
  stream.feed(secret.substr(5), true);
  EXPECT_EQ(stream.sent, std::string(secret.size(), '*'));
}

TEST(Scanner, NeitherCopiesNorAllocatesForOneLastChunk) {
  const Matcher matcher = matcher_of({secret});
  std::string chunk = std::string(10000, 'x') + secret;
  matcher.masked_for_log(chunk);  // The thread's working memory is made once.
  const std::size_t before = allocations().count;
  ASSERT_GT(before, 0U);
  Scanner scanner(matcher, Action::mask);
  const Scanner::Output output = scanner.feed(chunk, true);
  EXPECT_EQ(allocations().count, before);
  EXPECT_EQ(output.front.data(), chunk.data());
  EXPECT_EQ(output.front, std::string(10000, 'x') + std::string(secret.size(), '*'));
}

}  // namespace
}  // namespace penstock::redaction
