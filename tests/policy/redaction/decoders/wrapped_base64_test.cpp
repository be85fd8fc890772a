#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/policy/redaction/detectors/samples.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

/// The frame takes a line's number and its digits.
std::string wrapped(const std::string& digits, std::size_t width, std::string_view frame) {
  std::string text;
  for (std::size_t at = 0; at < digits.size(); at += width) {
    text += fmt::format(fmt::runtime(frame), at / width + 1, digits.substr(at, width));
  }
  return text + "\n";
}

/// However the file's base64 is wrapped, the same digits are masked as when it is not. Returns those digits.
std::string expect_same_when_wrapped(const Matcher& matcher, const std::string& file, Samples& samples) {
  const std::string digits = base64_encode(file);
  const std::string expected = masked(matcher, digits);
  expect_same_in_pieces(matcher, digits, samples);
  for (const std::string_view frame :
       {"{1}\n", "{1}\r\n", "    {1}\n", "{0:6}\t{1}\n", "{0}:{1}\n", "+{1}\n", "> {1}\n"}) {
    const std::size_t width = std::array{60, 64, 76}[samples.between(0, 2)];
    const std::string text = wrapped(digits, width, frame);
    SCOPED_TRACE(text);
    EXPECT_EQ(masked(matcher, text), wrapped(expected, width, frame));
    EXPECT_EQ(masked(matcher, in_json(text)), in_json(wrapped(expected, width, frame)));
    expect_same_in_pieces(matcher, text, samples);
    expect_same_in_pieces(matcher, in_json(text), samples);
    expect_same_in_pieces(matcher, percent_encode(text), samples);
  }
  return expected;
}

TEST(WrappedBase64, ASecretMayCrossALineBreak) {
  const std::string key = DetectorSamples(1).make("npm_token").text;
  Samples samples(1);
  for (const Matcher& matcher : {matcher_of({key}), matcher_of({}, {})}) {
    for (std::size_t lead = 0; lead < 1500 && !HasFailure(); lead += lead < 60 ? 1 : 97) {
      const std::string file = samples.text(lead, "ab \n") + "token=" + key + "\n" + samples.text(lead % 7);
      EXPECT_NE(expect_same_when_wrapped(matcher, file, samples).find(stars(52)), std::string::npos) << lead;
    }
  }
}

TEST(WrappedBase64, AKeyFileOfAnyLengthIsMasked) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(2);
  Samples samples(2);
  for (const int lines : {1, 25, 50, 200}) {
    std::string file = fmt::format("-----BEGIN {} KEY-----\n", "PRIVATE");
    for (int line = 0; line < lines; ++line) file += made.fill("{a64}\n");
    file += made.fill("{a22}==\n-----END PRIVATE KEY-----\n");
    for (const std::string& each : {file, R"({"type":"service_account","private_key":")" + in_json(file) + "\"}"}) {
      const std::string digits = expect_same_when_wrapped(matcher, each, samples);
      EXPECT_GE(std::ranges::count(digits, '*'), (lines * 64 + 24) * 4 / 3);
      ASSERT_FALSE(HasFailure());
    }
  }
}

TEST(WrappedBase64, HexIsJoinedToo) {
  const std::string secret = "correct-horse-battery";
  const std::string lead = hex_encode(std::string(20, ' '));
  EXPECT_EQ(masked(matcher_of({secret}), wrapped(lead + hex_encode(secret), 60, "{1}\n")),
            wrapped(lead + stars(2 * secret.size()), 60, "{1}\n"));
}

TEST(WrappedBase64, OnlyABlockThatHasNotEndedIsHeld) {
  const Matcher matcher = matcher_of({"correct-horse-battery"});
  const std::string line = DetectorSamples(3).fill("{a76}\n");
  const std::vector<std::pair<std::string, std::size_t>> held_of_chunk = {{"see\n" + line + line, 2 * line.size()},
                                                                          {line + "ab==\n", 0},
                                                                          {"data: " + line + "\n", 0},
                                                                          {std::string(80, '-') + "\n", 0}};
  for (const auto& [chunk, held] : held_of_chunk) {
    Stream stream(matcher, Action::mask);
    stream.feed(chunk);
    EXPECT_EQ(chunk.size() - stream.sent.size(), held) << chunk;
  }
}

}  // namespace
}  // namespace penstock::redaction
