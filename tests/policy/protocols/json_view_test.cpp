#include "policy/protocols/json_view.hpp"

#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"

namespace penstock::protocols {
namespace {

TEST(JsonView, FindsValuesAsTheyAreWritten) {
  const JsonView json = policy::must(JsonView::parse(R"( {"a\u0062" : [1.10, "]\"\\" ,{"c":"}"},[ ] ], "d":null} )"));
  const std::vector<JsonView> items = json.find("ab")->items();
  ASSERT_EQ(items.size(), 4U);
  EXPECT_EQ(items[0].text(), "1.10");
  EXPECT_EQ(items[1].string(), "]\"\\");
  EXPECT_EQ(items[2].find("c")->string(), "}");
  EXPECT_TRUE(items[3].items().empty());
  EXPECT_TRUE(json.find("d")->is_null());
  EXPECT_FALSE(json.find("c"));
}

TEST(JsonView, RefusesKeysThatParsersResolveDifferently) {
  for (const std::string_view text :
       {R"({"a":1,"a":1})", R"({"a":1,"\u0061":1})", R"([{"x":{"a":1,"A":1}}])", R"({"k":1,"\u212a":1})",
        R"({"S":1,"\u017f":1})", R"({"i":1,"\u0130":1})", R"({"I":1,"\u0131":1})", R"({"a\u0000b":1})"}) {
    EXPECT_TRUE(JsonView::parse(text)) << text;
    EXPECT_FALSE(JsonView::parse_unambiguous(text)) << text;
  }
  EXPECT_TRUE(JsonView::parse_unambiguous(R"([{"a":{"a":1},"b":2},{"A":1}])"));
}

TEST(JsonView, RefusesWhatOnlyALaxParserTakes) {
  for (const std::string_view text : {"", " ", "{} {}", "{}x", "[1,]", "[1]//", "{'a':1}", "[NaN]", "[01]",
                                      "[\"\xff\"]", "\xef\xbb\xbf{}", "[\"\n\"]"}) {
    EXPECT_FALSE(JsonView::parse(text)) << text;
  }
}

TEST(JsonView, HalfOfASurrogatePairIsNoTextAndNoUnambiguousKey) {
  const std::string_view text = R"({"\ud800":"\udc00","a":1})";
  EXPECT_FALSE(JsonView::parse_unambiguous(text));
  EXPECT_EQ(JsonView::parse(text)->find("a")->text(), "1");
  EXPECT_FALSE(JsonView::parse(R"("\ud800")")->string());
}

TEST(JsonView, BoundsKeysAndBatches) {
  std::string keys = R"("last":0)";
  for (std::size_t n = 1; n < max_open_keys; ++n) keys.append(",\"").append(std::to_string(n)).append("\":0");
  EXPECT_TRUE(JsonView::parse_unambiguous("[{" + keys + "},{" + keys + "}]"));
  EXPECT_FALSE(JsonView::parse_unambiguous(R"({"outer":{)" + keys + "}}"));

  std::string items = "0";
  for (std::size_t n = 1; n < max_batch; ++n) items += ",0";
  EXPECT_EQ(JsonView::parse('[' + items + ']')->batch()->size(), max_batch);
  EXPECT_FALSE(JsonView::parse('[' + items + ",0]")->batch());
  EXPECT_FALSE(JsonView::parse("[]")->batch());
}

TEST(JsonView, NestsUpToTheLimit) {
  EXPECT_TRUE(JsonView::parse(std::string(128, '[') + std::string(128, ']')));
  EXPECT_FALSE(JsonView::parse(std::string(129, '[') + std::string(129, ']')));
}

}  // namespace
}  // namespace penstock::protocols
