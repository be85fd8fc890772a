#include <algorithm>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <re2/re2.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/detectors/catalogue.hpp"
#include "tests/policy/redaction/detectors/samples.hpp"
#include "tests/policy/redaction/samples.hpp"
#include "tests/policy/redaction/simd/each_kernels.hpp"

namespace penstock::redaction {
namespace {

constexpr Treatment masking = Treatment::text(Action::mask);
const DetectorChoice everything = {.pii = true};

bool names(const Findings& findings, std::string_view detector) {
  return std::ranges::any_of(findings, [&](const Finding& each) { return each.detector == detector; });
}

std::string url_safe(std::string digits) {
  std::ranges::replace(digits, '+', '-');
  std::ranges::replace(digits, '/', '_');
  return digits.substr(0, digits.find('='));
}

/// Each byte is written in a way of its own, and the whole is fit for a JSON string.
std::string escaped_at_random(std::string_view text, Samples& samples) {
  std::string out;
  for (const char c : text) {
    const std::string hex = samples.between(0, 1) == 0 ? hex_encode({&c, 1}) : upper_case(hex_encode({&c, 1}));
    const std::vector<std::string> ways = {"%" + hex, "\\u00" + hex, "&#x" + hex + ";",
                                           c == '/' ? "\\/" : in_json({&c, 1})};
    out += samples.between(0, 2) == 0 ? in_json({&c, 1}) : ways[samples.between(0, ways.size() - 1)];
  }
  return out;
}

std::vector<std::string> encodings_of(const std::string& text, Samples& samples) {
  std::vector<std::string> all = {in_json(text),
                                  in_json(in_json(text)),
                                  percent_encode(text),
                                  hex_encode(text),
                                  upper_case(hex_encode(text)),
                                  escaped_at_random(text, samples),
                                  percent_encode(in_json(text))};
  for (const std::size_t lead : {0, 1, 2}) {
    const std::string digits = base64_encode(std::string(lead, ' ') + text + std::string(samples.between(0, 2), ' '));
    all.insert(all.end(), {digits, url_safe(digits), escaped_at_random(digits, samples)});
  }
  return all;
}

/// For the one shape of JSON that these tests make: a flat object of strings and numbers.
bool is_json(const std::string& text) {
  static const std::string string = R"("(?:[^"\\\x00-\x1F]|\\["\\/bfnrt]|\\u[0-9A-Fa-f]{4})*")";
  static const RE2 object(fmt::format(R"(\{{{0}:(?:{0}|[1-9]\d*)(?:,{0}:(?:{0}|[1-9]\d*))*\}})", string));
  return RE2::FullMatch(text, object);
}

std::string object_around(const std::string& text, Samples& samples) {
  return R"({"a":")" + samples.text(samples.between(0, 1) * 6000, "ab. ") + samples.text(samples.between(0, 17)) +
         R"(\n)" + text + R"(","b":1})";
}

using Property = EachKernels;
INSTANTIATE_TEST_SUITE_P(, Property, testing::ValuesIn(supported_kernels()), EachKernels::name_of);

TEST_P(Property, AKnownSecretIsMaskedInAnyEncodingAtAnyOffsetHoweverCut) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    Samples samples(seed);
    const std::string secret = samples.text(samples.between(12, 70), "ghijkXYZ0189/+=-_?>~&\"'");
    const Matcher matcher = matcher_of({secret}, {.credentials = seed % 2 == 0});
    for (const std::string& encoded : encodings_of(secret, samples)) {
      SCOPED_TRACE(fmt::format("seed {}: {}", seed, encoded));
      const std::string text = object_around(encoded, samples);
      const std::string result = masked(matcher, text);
      EXPECT_NE(result.find(stars(secret.size())), std::string::npos);
      EXPECT_TRUE(is_json(result)) << result;
      expect_same_in_pieces(matcher, text, samples);
    }
  }
}

TEST_P(Property, EveryDetectorSeesThroughEveryEncodingHoweverCut) {
  const Matcher all = matcher_of({}, everything);
  const Matcher usual = matcher_of({}, {});
  unsigned seed = 0;
  for (const Detector& detector : detector_catalogue()) {
    const Matcher& matcher = detector.group == DetectorGroup::pii ? all : usual;
    Samples samples(++seed);
    const DetectorSample sample = DetectorSamples(seed).make(detector.name);
    for (const std::string& encoded : encodings_of("look at " + sample.text, samples)) {
      SCOPED_TRACE(fmt::format("{}: {}", detector.name, encoded));
      std::string text = object_around(encoded, samples);
      expect_same_in_pieces(matcher, text, samples);
      Findings findings;
      matcher.mask(text, findings);
      EXPECT_TRUE(names(findings, detector.name));
      EXPECT_TRUE(is_json(text)) << text;
      ASSERT_FALSE(HasFailure());
    }
    if (detector.opens_block) continue;
    EXPECT_EQ(masked(matcher, sample.text),
              std::string(sample.text).replace(sample.secret_at, sample.secret_size, stars(sample.secret_size)));
  }
}

TEST_P(Property, CleanInputComesOutByteForByte) {
  const Matcher matcher = matcher_of({"correct-horse-battery"}, {});
  for (unsigned seed = 0; seed < 200; ++seed) {
    Samples samples(seed);
    const std::string_view alphabet = seed % 2 == 0 ? "\\\\%%u0025d8Cn\"/ \n\xC3" : "ghp_eyJ-AKI:/.0";
    const std::string text = samples.text(samples.between(0, 9000), alphabet);
    Stream stream(matcher, masking);
    stream.feed_in_pieces(text, samples, 2000);
    ASSERT_EQ(stream.sent, text) << seed;
  }
}

TEST(Encodings, ASecretMayHoldWhatLooksLikeAnEscapeOrIsNotAscii) {
  const std::vector<std::pair<std::string, std::string>> spelling_of_secret = {
      {"pass%41word\\nmore", "pass%41word\\nmore"},
      {"pass%41word\\nmore", "pass%2541word%5Cnmore"},
      {"pass%41word\\nmore", "pass%41word\\\\nmore"},
      {"a&b<c>d\"e'f/g+h=", "a&amp;b&lt;c&gt;d&quot;e&#039;f&#x2F;g&plus;h&equals;"},
      {"a&b-and-more-after", R"(a\u0026amp;b-and-more-after)"},
      {"pass&amp;word-more", "pass&amp;amp;word-more"},
      {"p\xC3\xA4ss-\xE2\x82\xAC-word-more", "p&auml;ss-&#8364;-word-more"},
      {"two words and more", "two+words+and+more"},
      {"p\xC3\xA4ss-\xE2\x82\xAC-\xF0\x9F\x94\x91-word", R"(p\u00e4ss-\u20AC-\ud83d\udd11-word)"},
  };
  for (const auto& [secret, spelling] : spelling_of_secret) {
    EXPECT_EQ(masked(matcher_of({secret}), spelling), stars(spelling.size())) << spelling;
  }
  EXPECT_EQ(masked(matcher_of({"nearly-escaped"}), "\"\\nearly-escaped\""), '"' + stars(15) + '"');
}

TEST(Detectors, MaskAPrivateKeyOfAnyLengthCutAnywhere) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(1);
  for (const std::string line_end : {"\n", "\r\n    ", "\\n", " "}) {
    for (const int lines : {3, 200}) {
      std::string text = fmt::format("-----BEGIN {} KEY-----{}", "RSA PRIVATE", line_end);
      std::string expected = text;
      for (int line = 0; line <= lines; ++line) {
        const std::string digits = made.fill(line < lines ? "{a62}+/" : "{a6}==");
        text += digits + line_end;
        expected += stars(digits.size()) + line_end;
      }
      const std::string rest = "-----END RSA PRIVATE KEY----- and_some_long_word_afterwards";
      text += rest;
      for (std::size_t at = 0; at < text.size(); at += lines == 3 ? 1 : 397) {
        Stream stream(matcher, masking);
        stream.feed(text.substr(0, at));
        stream.feed(text.substr(at, 4000));
        stream.feed(text.substr(std::min(text.size(), at + 4000)), true);
        ASSERT_EQ(stream.sent, expected + rest) << at;
      }
    }
  }
}

TEST(Detectors, StayOutOfLongRunsWhereKnownSecretsDoNot) {
  DetectorSamples made(1);
  Samples samples(1);
  const std::string key = made.make("npm_token").text;
  const Matcher shapes = matcher_of({}, {});
  for (const char* recipe : {"{a2000}/K/{a9}", "{a9}/K/{a2000}", "{a600}/K/{a600}", "{a9000}/K/{a9000}"}) {
    std::string text = made.fill(recipe);
    text.replace(text.find("/K/") + 1, 1, key);
    EXPECT_EQ(masked(shapes, text), text);
    expect_same_in_pieces(shapes, text, samples);
    EXPECT_NE(masked(matcher_of({key}), text), text);
  }
}

TEST(Detectors, LeaveJsonWhole) {
  const Matcher matcher = matcher_of({}, {.pii = true, .patterns = {{"greedy", R"(token=\S+)"}}});
  EXPECT_EQ(masked(matcher, R"({"a":"token=x\"y","b":1})"), R"({"a":"**********","*":1})");
  EXPECT_EQ(masked(matcher, R"(token="abc")"), R"(******"***")");
  const std::string card = DetectorSamples(1).make("card_number").text;
  EXPECT_EQ(masked(matcher, R"({"a":)" + card + "}"), R"({"a":9999999999999999})");
}

TEST(Detectors, LeaveABareNumberANumber) {
  Samples samples(1);
  const Matcher matcher = matcher_of({}, {.patterns = {{"account", "4[0-9]{7}"}}});
  for (const std::string shape :
       {"[\n  N\n]", "[1,\r\n\tN\t]", "{\"a\"\n:\n N}", "[-N.5e3]", "{\"a\": 0.N}", "[7N7]"}) {
    const auto with = [&](std::string_view digits) { return std::string(shape).replace(shape.find('N'), 1, digits); };
    EXPECT_EQ(masked(matcher, with("41234567")), with("99999999"));
    expect_same_in_pieces(matcher, with("41234567"), samples);
  }
  EXPECT_EQ(masked(matcher, R"(["41234567", "see 41234567"])"), R"(["********", "see ********"])");
}

TEST(Detectors, MaskAllOfAPasswordThatEscapesWhatWouldEndIt) {
  const std::string password = DetectorSamples(1).fill("{a6}%40{a4}%2F7");
  EXPECT_EQ(matcher_of({}, {}).masked_for_log("db://me:" + password + "@host"), "db://me:" + stars(17) + "@host");
  const std::string long_run(2 * long_run_size, 'h');
  EXPECT_EQ(matcher_of({}, {}).masked_for_log("db://me:" + password + "@" + long_run),
            "db://me:" + stars(17) + "@" + long_run);
}

TEST(Patterns, AreRefusedWithTheCause) {
  EXPECT_TRUE(check_pattern("ACME-[0-9]{8}"));
  for (const char* empty : {"", "a*", "a|", R"(\b)", "^", "$", R"(\B)"}) {
    const Status status = check_pattern(empty);
    ASSERT_FALSE(status) << empty;
    EXPECT_NE(status.error().message.find("empty"), std::string::npos);
  }
  const auto compiled = DetectorSet::compile({.patterns = {{"ticket", "(ACME"}}});
  ASSERT_FALSE(compiled);
  EXPECT_EQ(compiled.error().message, "ticket: the pattern is not in RE2's syntax: missing )");
}

TEST(Treatments, FindingsSayWhatWasDone) {
  const std::string key = DetectorSamples(1).make("github_token").text;
  const std::string secret = "correct-horse-battery";
  const Matcher matcher = matcher_of({secret}, {});
  const auto done = [&](std::string text, Treatment treatment) {
    Findings findings;
    const std::string before = text;
    const Action action = matcher.screen(text, treatment, findings) ? findings.begin()->action : Action::none;
    EXPECT_EQ(text != before, action == Action::mask);
    return action;
  };
  EXPECT_EQ(done(key, Treatment::known_only(Action::mask)), Action::none);
  EXPECT_EQ(done(key, masking), Action::mask);
  EXPECT_EQ(done(key, Treatment::binary(Action::block)), Action::log);
  EXPECT_EQ(done(secret, Treatment::binary(Action::mask)), Action::block);
  EXPECT_EQ(done(key, Treatment::authentication(Action::mask)), Action::log);
  EXPECT_EQ(done(secret, Treatment::authentication(Action::mask)), Action::mask);

  Findings findings;
  ASSERT_TRUE(matcher.find(key, findings));
  EXPECT_FALSE(findings.begin()->is_foreign_to("api.github.com"));
  EXPECT_TRUE(findings.begin()->is_foreign_to("notgithub.com"));
}

TEST(Treatments, AStreamIsBinaryFromItsFirstControlByteHoweverCut) {
  const std::string key = DetectorSamples(1).make("github_token").text;
  const Matcher matcher = matcher_of({"correct-horse-battery"}, {});
  const std::string rest = " \x01 " + key + ' ';
  Samples samples(1);
  for (std::size_t max_piece = 1; max_piece < 100; ++max_piece) {
    Stream stream(matcher, masking, Scanner::Content::maybe_binary);
    stream.feed_in_pieces(key + rest, samples, max_piece);
    EXPECT_EQ(stream.sent, stars(key.size()) + rest);
    Stream known(matcher, masking, Scanner::Content::maybe_binary);
    known.feed_in_pieces(rest + "correct-horse-battery", samples, max_piece);
    EXPECT_TRUE(known.cut);
  }
}

TEST(Treatments, AnEventIsNotDelayedAndAReleaseJudgesWhatIsHeld) {
  const Matcher matcher = matcher_of({"correct-horse-battery"}, everything);
  const std::string key = DetectorSamples(1).make("github_token").text;
  Stream stream(matcher, masking);
  stream.feed("data: {\"text\":\"correct-horse\"}\n\n");
  EXPECT_FALSE(stream.scanner.holding());
  stream.feed(key);
  EXPECT_EQ(stream.scanner.release(), stars(key.size()));

  Stream blocked(matcher, Treatment::text(Action::block));
  blocked.feed(key);
  EXPECT_EQ(blocked.scanner.release(), "");
  EXPECT_TRUE(blocked.scanner.must_cut());
}

}  // namespace
}  // namespace penstock::redaction
