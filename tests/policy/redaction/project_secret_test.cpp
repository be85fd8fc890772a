#include <gtest/gtest.h>

#include "policy/base/encoding.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

Matcher matcher_of_value(const std::string& value) {
  return matcher_of({}, {.credentials = false, .values = {Secret(value)}});
}

TEST(ProjectSecrets, AreMaskedInEachSpellingHoweverCut) {
  Samples samples(1);
  for (const std::string value : {"correct-horse-9921", "two words & 4 more"}) {
    const Matcher matcher = matcher_of_value(value);
    for (const std::string& spelling : {value, percent_encode(value), hex_encode(value), base64_encode(value)}) {
      Stream stream(matcher, Treatment::text(Action::mask));
      stream.feed_in_pieces("NAME=" + spelling + "\n", samples, 7);
      EXPECT_EQ(stream.sent, "NAME=" + std::string(spelling.size(), '*') + "\n");
      ASSERT_EQ(stream.scanner.findings().size(), 1U);
      EXPECT_EQ(stream.scanner.findings().begin()->detector, "project_secret");
    }
  }
}

TEST(ProjectSecrets, GetADetectorsTreatment) {
  std::string value = "correct-horse-9921";
  const Matcher matcher = matcher_of_value(value);
  Findings findings;
  EXPECT_FALSE(matcher.screen(value, Treatment::known_only(Action::mask), findings));
  ASSERT_TRUE(matcher.screen(value, Treatment::authentication(Action::mask), findings));
  EXPECT_EQ(findings.begin()->action, Action::log);
}

TEST(ProjectSecrets, AShortOneIsLeftOut) {
  EXPECT_EQ(matcher_of_value("postgres").masked_for_log("postgres"), "postgres");
}

}  // namespace
}  // namespace penstock::redaction
