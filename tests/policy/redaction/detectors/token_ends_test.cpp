#include <gtest/gtest.h>

#include "tests/policy/redaction/detectors/samples.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

TEST(TokenEnds, AnOptionalTailNeverLosesTheMatchBeforeIt) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(1);
  for (const char* recipe : {"<glpat-{a43}.{l9}>", "<glpat-{a43}.01.{l9}>.", "<glpat-{a20}>.json", "<glpat-{a20}>.Then",
                             "<glrt-{a43}.01>.{l12}", "<glpat-{a43}>.{l10}"}) {
    const DetectorSample sample = made.expand(recipe);
    EXPECT_EQ(masked(matcher, sample.text),
              std::string(sample.text).replace(0, sample.secret_size, stars(sample.secret_size)))
        << recipe;
  }
}

TEST(TokenEnds, ATokenOfAnyLengthIsMaskedWholeHoweverCut) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(2);
  Samples samples(2);
  std::vector<std::size_t> sizes = {400, 3000, 5000, 20000};
  // Each part of a JWT comes to lie across the edge of what a pattern is shown.
  for (std::size_t size = 1430; size < 1650; size += 7) sizes.push_back(size);
  for (const std::size_t size : sizes) {
    const std::string digits = made.fill("{a" + std::to_string(size) + "}");
    for (const std::string& token :
         {"pypi-Ag" + digits, "sk-proj-" + digits, "ghp_" + digits, made.jwt(R"({"alg":"RS256"})", size),
          made.jwt(R"({"x5c":[")" + digits + R"("],"alg":"ES256"})")}) {
      const std::string text = "use " + token + ". Then";
      ASSERT_EQ(masked(matcher, text), "use " + stars(token.size()) + ". Then") << size;
      expect_same_in_pieces(matcher, text, samples);
    }
  }
}

TEST(TokenEnds, AVendorsKeyThatHoldsAJwtIsOneFinding) {
  const Matcher matcher = matcher_of({}, {});
  for (const std::size_t size : {300, 3000}) {
    std::string token = "ghs_123456_" + DetectorSamples(4).jwt(R"({"alg":"ES256"})", size);
    Findings findings;
    matcher.mask(token, findings);
    EXPECT_EQ(token, stars(token.size()));
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_FALSE(findings.begin()->is_foreign_to("api.github.com"));
    EXPECT_TRUE(findings.begin()->is_foreign_to("example.com"));
  }
}

TEST(TokenEnds, LongJsonInBase64IsNoJwt) {
  const std::string digits = DetectorSamples(3).fill("{a4000}");
  for (const std::string start : {R"({"alg":"none","data":")", R"({"kty":"RSA","x5c":")"}) {
    const std::string text = base64_encode(start + digits + "\"}");
    EXPECT_EQ(masked(matcher_of({}, {}), text), text);
  }
}

}  // namespace
}  // namespace penstock::redaction
