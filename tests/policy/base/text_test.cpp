#include "policy/base/text.hpp"

#include <gmock/gmock.h>

#include "policy/base/encoding.hpp"
#include "policy/base/secret.hpp"
#include "proxy/os/file.hpp"
#include "tests/support/scoped_variable.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock {
namespace {

using namespace std::literals;
namespace fs = std::filesystem;
using ::testing::HasSubstr;
using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

TEST(Text, ChangesOnlyAsciiCase) {
  EXPECT_EQ(lower_case("@AZ[Ü"), "@az[Ü");
  EXPECT_EQ(upper_case("`az{ü"), "`AZ{ü");
  EXPECT_TRUE(equals_ignoring_case("Host", "hOST"));
  EXPECT_FALSE(equals_ignoring_case("[", "{"));
}

TEST(Text, TrimsAndSplits) {
  EXPECT_EQ(trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(trim("  "), "");
  std::string_view rest = "a,,b";
  for (const auto* part : {"a", "", "b", ""}) EXPECT_EQ(take_until(rest, ','), part);
  EXPECT_EQ(rest, "");
}

TEST(Text, KnowsATokenAndANumber) {
  EXPECT_TRUE(is_token("azAZ09!#$%&'*+-.^_`|~"));
  EXPECT_FALSE(is_token(""));
  for (const char c : " \t\r\n\0\"(),/:;<=>?@[\\]{}\x7f\xe9"sv) EXPECT_FALSE(is_token("a"s + c)) << int{c};

  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(parse_unsigned("0fF", 16), 255U);
  EXPECT_FALSE(parse_unsigned("0x1", 16));
  for (const auto* text : {"", "+1", "-1", " 1", "1 ", "1a", "18446744073709551616"})
    EXPECT_FALSE(parse_unsigned(text)) << text;
}

TEST(Text, MakesBytesPrintable) { EXPECT_EQ(printable("a ~\0\x1b\x7f\xff"sv), R"(a ~\x00\x1b\x7f\xff)"); }

TEST(Encoding, Base64FollowsRfc4648) {
  for (const auto& [bytes, text] : Pairs{{"", ""},
                                         {"f", "Zg=="},
                                         {"fo", "Zm8="},
                                         {"foo", "Zm9v"},
                                         {"foobar", "Zm9vYmFy"},
                                         {"\xfb\xff\xfe", "+//+"}}) {
    EXPECT_EQ(base64_encode(bytes), text);
    EXPECT_EQ(base64_decode(text), bytes);
  }
  for (const auto* text : {"Zg", "Z===", "====", "Zg==Zg==", "Zm9\n", "-__-"})
    EXPECT_FALSE(base64_decode(text)) << text;
}

TEST(Encoding, HexAndPercent) {
  EXPECT_EQ(hex_encode("\0\x7f\xab"sv), "007fab");
  EXPECT_EQ(percent_encode("aZ9-._~ /+%\xff"), "aZ9-._~%20%2F%2B%25%FF");
  EXPECT_EQ(percent_decode("%2f%2F%00+%252e%zz%-1%%41%4"), "//\0+%2e%zz%-1%A%4"sv);
}

TEST(Encoding, JsonIsPrintableAsciiWhateverTheBytes) {
  for (const auto& [bytes, escaped] : Pairs{{"", ""},
                                            {"a/b c", "a/b c"},
                                            {"\"\\\n\r\t", R"(\"\\\n\r\t)"},
                                            {"\0\x1b\x7f"sv, R"(\u0000\u001b\u007f)"},
                                            {"é€😀", R"(\u00e9\u20ac\ud83d\ude00)"},
                                            {"\x80z", R"(\ufffdz)"},
                                            {"\xc3\"", R"(\ufffd\")"},
                                            {"\xe2\x82", R"(\ufffd\ufffd)"},
                                            {"\xc0\xaf", R"(\ufffd\ufffd)"},
                                            {"\xed\xa0\x80", R"(\ufffd\ufffd\ufffd)"},
                                            {"\xf4\x90\x80\x80", R"(\ufffd\ufffd\ufffd\ufffd)"}}) {
    std::string out = "x:";
    append_json_string(out, bytes);
    EXPECT_EQ(out, "x:\"" + std::string(escaped) + '"');
  }
}

TEST(Secret, MatchesOnlyTheWholeValue) {
  Secret secret("first");
  secret = Secret("second");
  EXPECT_EQ(secret.reveal(), "second");
  EXPECT_TRUE(secret.matches("second"));
  for (const auto* other : {"", "secon", "seconD", "second "}) EXPECT_FALSE(secret.matches(other)) << other;
}

TEST(Reason, HasACodeAndAStatus) {
  EXPECT_EQ(code_of(Reason::host_mismatch), "host_mismatch");
  EXPECT_EQ(status_of(Reason::host_mismatch), 421);
  EXPECT_EQ(status_of(Reason::audit_unavailable), 503);
}

TEST(File, IsReadWholeOrNotAtAll) {
  const testing::ScratchDirectory scratch;
  const std::string content(40000, 'x');
  const auto path = scratch.write("file", content);
  EXPECT_EQ(*read_file(path, content.size()), content);
  EXPECT_THAT(read_file(path, 39999).error().message, HasSubstr("larger than 39999 bytes"));
  EXPECT_THAT(read_file(scratch.path("none"), 1).error().message, HasSubstr("/none: No such file"));
  EXPECT_THAT(read_file(scratch.path(), 1).error().message, HasSubstr("Is a directory"));
}

TEST(File, IsReplacedWithNoDraftLeftBehind) {
  const testing::ScratchDirectory scratch;
  const auto path = scratch.write("file", "old and longer");
  ASSERT_TRUE(replace_file(path, "new", 0640));
  EXPECT_EQ(*read_file(path, 100), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0640});

  ASSERT_TRUE(make_private_directory(scratch.path("a/b/")));
  EXPECT_EQ(fs::status(scratch.path("a/b")).permissions(), fs::perms::owner_all);
  EXPECT_FALSE(replace_file(scratch.path("a"), "new", 0600));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 2);
}

TEST(File, StateDirectoryFollowsXdg) {
  const testing::ScopedVariable home("HOME", "/home/me");
  for (const auto& [state, expected] : Pairs{{"/state", "/state/penstock"},
                                             {"", "/home/me/.local/state/penstock"},
                                             {"relative", "/home/me/.local/state/penstock"}}) {
    const testing::ScopedVariable variable("XDG_STATE_HOME", std::string(state));
    EXPECT_EQ(*state_directory(), expected);
  }
}

}  // namespace
}  // namespace penstock
