#include <gtest/gtest.h>

#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

using namespace std::string_literals;

template <class Text>
std::string widened(const Text& text, std::size_t unit, bool is_big_endian) {
  std::string bytes;
  for (const auto letter : text) {
    const std::uint32_t c = static_cast<std::make_unsigned_t<decltype(letter)>>(letter);
    for (std::size_t i = 0; i < unit; ++i) bytes += static_cast<char>(c >> 8 * (is_big_endian ? unit - 1 - i : i));
  }
  return bytes;
}

TEST(WideText, AKnownSecretBecomesStarsOfTheSameEncodingHoweverCut) {
  for (unsigned seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Samples samples(seed);
    const std::string secret = samples.text(seed % 3 == 0 ? 12 : samples.between(12, 60)) + (seed % 5 == 0 ? "&" : "");
    const Matcher matcher = matcher_of({secret});
    const std::string spelling = secret + (seed % 5 == 0 ? "amp;" : "");
    const std::string lead = samples.text(samples.between(0, 40), "\xFF\xFE\0"s) + "\xFE";
    const std::string before = samples.text(samples.between(0, 2) * samples.between(0, 20), "ab >");
    const std::string after = samples.text(samples.between(0, 2), "< ");
    const auto page = [&](const std::string& word) {
      const std::string text = std::string(before).append(word).append(after);
      return lead + widened(text, seed % 2 == 0 ? 2 : 4, seed % 4 < 2);
    };
    EXPECT_EQ(masked(matcher, page(spelling)), page(stars(spelling.size())));
    expect_same_in_pieces(matcher, page(spelling), samples);
  }
}

TEST(WideText, ASecretNeedNotBeAscii) {
  const Matcher matcher = matcher_of({"p\xC3\xA4ss-\xE2\x82\xAC-\xF0\x9F\x94\x91-word"});
  for (const bool is_big_endian : {false, true}) {
    for (const std::string& text : {widened(u"p\u00E4ss-\u20AC-\U0001F511-word"s, 2, is_big_endian),
                                    widened(U"p\u00E4ss-\u20AC-\U0001F511-word"s, 4, is_big_endian)}) {
      EXPECT_EQ(masked(matcher, text), stars(text.size()));
    }
  }
}

TEST(WideText, AFinishedMessageIsNotHeld) {
  const Matcher matcher = matcher_of({"correct-horse-battery"});
  for (const std::string& message : {"done\0"s, widened("data: 1\n\n"s, 2, false)}) {
    Stream stream(matcher, Action::mask);
    stream.feed(message);
    EXPECT_EQ(stream.sent, message);
  }
}

}  // namespace
}  // namespace penstock::redaction
