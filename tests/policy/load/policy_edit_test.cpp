#include "policy/load/amend/policy_edit.hpp"

#include <gmock/gmock.h>

namespace penstock::policy {
namespace {

using ::testing::HasSubstr;

std::string edited(const std::string& text, const std::string& rule = "GET b.test") {
  const Result<std::string> result = insert_rule(text, "t", rule);
  return result ? *result : result.error().message;
}

TEST(PolicyEdit, OnlyInserts) {
  // The bar marks the place.
  const std::pair<std::string, std::string> cases[] = {
      {"tools:\n  t:\n    allow:\n      - a.test  # why|\n\n      # - old\n    deny: []\n", "\n      - GET b.test"},
      {"tools:\n  t:\n    allow:\n    - host: a.test\n      paths:\n        - /a|\n  u: {}\n", "\n    - GET b.test"},
      {"tools:\n  t:\n    allow:\n      -\n        host: a.test|", "\n      - GET b.test"},
      {"\xef\xbb\xbf"
       "tools:\r\n  t:\r\n    allow:\r\n      - a.test|\r\n",
       "\r\n      - GET b.test"},
      {"tools:\n  t:\n    allow:  # none yet|\n    deny: []\n", "\n      - GET b.test"},
      {"tools:\n  t:|\n     deny: [a.test]\n", "\n     allow:\n       - GET b.test"},
      {"tools:\n  t:\n    allow: &name\n      - a.test|\n", "\n      - GET b.test"},
      {"tools:\n  t:|\n", "\n    allow:\n      - GET b.test"},
      {"tools:\n  t:\n    allow: [|]\n", "GET b.test"},
      {"tools: {t: {allow: [{host: a.test, ports: [1]}|], deny: [c.test]}}", ", GET b.test"},
      {"tools:\n  t:\n    allow: [\n      a.test,|\n    ]\n", "\n      GET b.test"},
      {"tools:\n  t:\n    allow: [\n      a.test  # [why]\n    |]\n", ", GET b.test"},
      {"tools: {u: {}, t: {|deny: []}}", "allow: [GET b.test], "},
      {"{\"tools\": {\"t\": {\"allow\": [\n  \"a.test\"|\n]}}}", ",\n  \"GET b.test\""},
  };
  for (auto [before, inserted] : cases) {
    const std::size_t place = before.find('|');
    before.erase(place, 1);
    EXPECT_EQ(edited(before), std::string(before).insert(place, inserted));
  }
}

TEST(PolicyEdit, MakesAListOfALoneRule) {
  EXPECT_EQ(edited("tools:\n  t:\n    allow: GET,POST a.test  # why\n    deny: []\n"),
            "tools:\n  t:\n    allow:\n      - GET,POST a.test  # why\n      - GET b.test\n    deny: []\n");
  EXPECT_EQ(edited("tools: {u: {allow: c.test}, t: {allow: {host: a.test, ports: 1}, deny: []}}"),
            "tools: {u: {allow: c.test}, t: {allow: [{host: a.test, ports: 1}, GET b.test], deny: []}}");
  EXPECT_EQ(edited("{\"tools\": {\"t\": {\n  \"allow\": \"a.test\"\n}}}"),
            "{\"tools\": {\"t\": {\n  \"allow\": [\"a.test\", \"GET b.test\"]\n}}}");
  EXPECT_THAT(edited("tools:\n  t:\n    allow:\n      host: a.test\n      ports: 1\n"), HasSubstr("put '- ' before"));
  EXPECT_THAT(edited("tools:\n  t: &both\n    allow: a.test\n  u: *both\n"), HasSubstr("by hand"));
}

TEST(PolicyEdit, QuotesWhatYamlWouldMisread) {
  EXPECT_EQ(edited("tools: {t: {allow: []}}", "GET,POST b.test"), R"(tools: {t: {allow: ["GET,POST b.test"]}})");
  EXPECT_EQ(edited("tools: {t: {allow: []}}", "*.b.test"), R"(tools: {t: {allow: ["*.b.test"]}})");
  EXPECT_EQ(edited("tools: {t: {allow: []}}", "preset: pypi  # a comment"), "tools: {t: {allow: [{preset: pypi}]}}");
}

TEST(PolicyEdit, AddsARuleOnce) {
  const std::string text = "tools: {t: {allow: ['GET b.test']}}";
  EXPECT_EQ(edited(text), text);
}

TEST(PolicyEdit, NeverWidensAnotherTool) {
  EXPECT_THAT(edited("tools:\n  t:\n    allow: &both [a.test]\n  u:\n    allow: *both\n"), HasSubstr("by hand"));
  EXPECT_THAT(edited("tools:\n  u: &both\n    allow: [a.test]\n  t: *both\n"), HasSubstr("by hand"));
  EXPECT_THAT(edited("tools: {u: {}}"), HasSubstr("no tool 't'"));
}

}  // namespace
}  // namespace penstock::policy
