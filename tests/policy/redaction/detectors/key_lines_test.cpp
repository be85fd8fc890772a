#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/policy/redaction/detectors/samples.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

std::string armour(std::string_view edge, std::string_view kind = "RSA ") {
  return fmt::format("-----{} {}PRIVATE KEY-----", edge, kind);
}

/// A key as a tool prints it. The frame takes a line's number and the line.
struct Printed {
  Printed(std::string_view frame, const std::vector<std::string>& headers, const std::vector<std::string>& body) {
    int number = 0;
    const auto print = [&](const std::string& line, const std::string& shown) {
      text += fmt::format(fmt::runtime(frame), ++number, line);
      expected += fmt::format(fmt::runtime(frame), number, shown);
    };
    print(armour("BEGIN"), armour("BEGIN"));
    for (const std::string& line : headers) print(line, line);
    for (const std::string& line : body) print(line, stars(line.size()));
    for (const std::string& line : {armour("END"), std::string("next")}) print(line, line);
  }

  std::string text;
  std::string expected;
};

TEST(KeyLines, AreMaskedWhateverStandsAroundEach) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(1);
  Samples samples(1);
  const std::vector<std::string> encrypted = {"Proc-Type: 4,ENCRYPTED", made.fill("DEK-Info: AES-128-CBC,{H32}"), ""};
  for (const std::string_view frame :
       {"{1}\n",
        "{1}\r\n",
        "{0:6}\t{1}\n",
        "{0}:{1}\n",
        "/home/someone/projects/deployment/config/keys/id_rsa-{0}-{1}\n",
        "+{1}\n",
        "-{1}\n",
        "+    {1}\n",
        "> > {1}\n",
        "{0:5}\xE2\x86\x92{1}\n",
        "        {1}\n",
        "# {1}\n",
        "// {1}\n",
        " * {1}\n",
        "{1}$\n",
        "{1}<br>",
        "  \"{1}\\n\" +\n",
        "'{1}',",
        "echo '{1}' >> key\n",
        "web-1  | 2026-01-02T03:04:{0:02}Z INFO trace=0123456789abcdef0123456789abcdef01234567 msg={1}\n",
        "{{\"log\":\"{1}\\n\",\"stream\":\"stdout\",\"time\":\"03:04:{0:02}\"}}\n"}) {
    for (const auto& [lines, last] : {std::pair(1, "{a36}"), {2, "{a3}="}, {25, "{a22}=="}, {90, "A{a63}"}}) {
      std::vector<std::string> body(lines);
      for (std::string& line : body) line = made.fill("{a1}{b63}");
      body.push_back(made.fill(last));
      const Printed key(frame, lines == 25 ? encrypted : std::vector<std::string>(), body);
      SCOPED_TRACE(key.text);
      ASSERT_EQ(masked(matcher, key.text), key.expected);
      ASSERT_EQ(masked(matcher, in_json(key.text)), in_json(key.expected));
      expect_same_in_pieces(matcher, key.text, samples);
      expect_same_in_pieces(matcher, in_json(key.text), samples);
      ASSERT_FALSE(HasFailure());
    }
  }
}

TEST(KeyLines, AreMaskedWhereverANumberedKeyIsCut) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(2);
  std::vector<std::string> body(30);
  for (std::string& line : body) line = made.fill("{a70}");
  body.push_back(made.fill("{a6}"));
  const Printed key("{0:6}\t{1}\n", {}, body);
  Stream stream(matcher, Treatment::text(Action::mask));
  for (const char c : key.text) stream.feed({c});
  EXPECT_EQ(stream.sent, key.expected);
}

TEST(KeyLines, MayBeOneLongLine) {
  const Matcher matcher = matcher_of({}, {});
  Samples samples(3);
  for (const std::string_view frame : {"{1}", "{1} ", "{0}: {1}\n"}) {
    const Printed key(frame, {}, {DetectorSamples(3).fill("MII{b8997}")});
    EXPECT_EQ(masked(matcher, key.text), key.expected);
    expect_same_in_pieces(matcher, key.text, samples);
  }
}

TEST(KeyLines, NeedNoArmourIfTheyStartAsAPrivateKeyDoes) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(6);
  Samples samples(6);
  for (const char* recipe : {"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{b1592}", "MIIJKAIBAAKC{b6000}",
                             "MC4CAQAwBQYDK2VwBCIEI{b43}", "MHcCAQEEI{b153}==", "b3BlbnNzaC1rZXktdjEAAAAA{b500}"}) {
    const std::string digits = made.fill(recipe);
    const std::string text = R"({"key":")" + digits + R"(","id":1})";
    EXPECT_EQ(masked(matcher, text), R"({"key":")" + stars(digits.size()) + R"(","id":1})");
    expect_same_in_pieces(matcher, text, samples);
  }
  const std::string public_key = made.fill("MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA{b348}");
  EXPECT_EQ(masked(matcher, public_key), public_key);
}

TEST(KeyLines, AKeyCutShortLeavesTheJsonAfterIt) {
  const std::string line = DetectorSamples(4).fill("{a64}");
  const auto with = [](const std::string& digits) { return armour("BEGIN") + "\\n" + digits + R"(","id":"toolu01"})"; };
  EXPECT_EQ(masked(matcher_of({}, {}), with(line)), with(stars(line.size())));
}

TEST(KeyLines, NeedKeyMaterialThatIsPrivate) {
  const Matcher matcher = matcher_of({}, {});
  DetectorSamples made(5);
  const std::string begin = armour("BEGIN", "");
  for (const std::string& recipe :
       {begin, begin + "\n...\n" + armour("END", "") + "\n{b64}", begin + "\nXXXXXXXXXXXXXXXX{b48}",
        begin + " is read by EncryptedPrivateKeyInfoWithAlgorithmParameters, since commit {h40}",
        begin + R"( starts it","signature":"Eq{b300}")", std::string("-----BEGIN PUBLIC KEY-----\n{b64}"),
        std::string("-----BEGIN CERTIFICATE-----\n{b64}")}) {
    const std::string text = made.fill(recipe);
    EXPECT_EQ(masked(matcher, text), text);
  }
}

}  // namespace
}  // namespace penstock::redaction
