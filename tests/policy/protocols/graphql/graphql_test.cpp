#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policy/protocols/graphql/request.hpp"
#include "tests/policy/load/loading.hpp"

namespace penstock::protocols {
namespace {

using policy::loading::error_of;
using policy::loading::with_rule;
using testing::HasSubstr;

std::string shown(const Result<GraphqlEffects>& effects) {
  if (!effects) return effects.error().message;
  std::string fields;
  for (const std::string& field : effects->mutations) fields += field + ';';
  return fields;
}

std::string mutations_in(std::string_view document) {
  return shown(read_graphql_request(GraphqlCarrier::document_body, "", document));
}

std::string mutations_at(std::string_view url) { return shown(read_graphql_request(GraphqlCarrier::url, url, "")); }

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Graphql, FindsTopLevelFieldsBehindAliasesAndFragments) {
  EXPECT_EQ(mutations_in("mutation { safe: a { inner ...Below } ... @skip(if: true) { b ...F } } query { q ...F }"
                         "fragment F on M { ... on M { c ...G } } fragment G on M { d } fragment Below on T { e }"),
            "a;b;c;d;");
  EXPECT_EQ(mutations_in(R"(mutation { a(x: """ \""" ) b( """, y: "\" ) c(") # d)"
                         "\r\n e }"),
            "a;e;");
  EXPECT_EQ(mutations_in("query mutation { mutation }"), "");
}

TEST(Graphql, RefusesFragmentsThatServersResolveDifferently) {
  EXPECT_THAT(mutations_in("{ ...F }"), HasSubstr("'F' is not defined"));
  EXPECT_THAT(mutations_in("{ ...F } fragment F on T { a } fragment F on T { b }"), HasSubstr("twice"));
  EXPECT_THAT(mutations_in("{ a } fragment F on T { a { ...G } } fragment G on T { ...F }"), HasSubstr("cycle"));
  EXPECT_THAT(mutations_in("fragment F on T { a }"), HasSubstr("no operation"));
}

TEST(Graphql, RefusesCommentsThatServersEndDifferently) {
  for (const char* odd : {"\u2028", "\u2029", "\xc2\x85", "\f", "\r"}) {
    EXPECT_THAT(mutations_in(fmt::format("mutation {{ a #{}b\n}}", odd)), HasSubstr("in a comment at byte 13"));
  }
}

TEST(Graphql, RefusesBlockStringsThatServersEndDifferently) {
  for (const char* hiding : {R"("""\""""") b #""")", R"(["""a""""]) b #"])", R"("""\\""") b #""")"}) {
    EXPECT_THAT(mutations_in(fmt::format("mutation {{ a(x: {})\n}}", hiding)), HasSubstr("a block string that"));
  }
  for (const char* plain : {R"("""""")", R"(""""a" b""")", R"("""\""" \\ "" """)"}) {
    EXPECT_EQ(mutations_in(fmt::format("mutation {{ a(x: {}) }}", plain)), "a;") << plain;
  }
}

TEST(Graphql, WorkGrowsOnlyWithTheText) {
  std::string doubling = "mutation { ...F0 } fragment F20000 on M { last }";
  for (int n = 0; n < 20000; ++n) doubling += fmt::format("fragment F{0} on M {{ ...F{1} ...F{1} }}", n, n + 1);
  EXPECT_EQ(mutations_in(doubling), "last;");
  EXPECT_THAT(mutations_in(repeated("{a}", 40000)), HasSubstr("over 65536"));
}

TEST(Graphql, NestsUpToTheLimit) {
  EXPECT_EQ(mutations_in(repeated("{a", 128) + repeated("}", 128)), "");
  EXPECT_THAT(mutations_in(repeated("{a", 129) + repeated("}", 129)), HasSubstr("128 deep"));
  for (const std::string& deep : {repeated("{...", 100000), "{a(b:" + repeated("[", 100000),
                                  "{a(b:" + repeated("{c:", 100000), "query($a:" + repeated("[", 100000)}) {
    EXPECT_THAT(mutations_in(deep), HasSubstr("128 deep"));
  }
}

TEST(Graphql, AUrlHasOneDocumentInOneSpelling) {
  EXPECT_EQ(mutations_at("%71uery=mutation+A%7Ba}&&operationName=A&variables={}&locale=en"), "a;");
  for (const char* extra : {"Query=x", "query[]=x", "+query=x", "id=1", "doc_id=1", "queryId=1", "_json=x"}) {
    EXPECT_THAT(mutations_at(std::string("query={a}&") + extra), HasSubstr("another GraphQL document")) << extra;
  }
  EXPECT_THAT(mutations_at("query={a}&x=1;query=y"), HasSubstr("percent-encode"));
  EXPECT_THAT(mutations_at("query={a}%23%0"), HasSubstr("percent escape"));
  EXPECT_THAT(mutations_at("query={a}%23%ff"), HasSubstr("not UTF-8"));
}

TEST(Graphql, ARuleThatWouldNotHoldDoesNotLoad) {
  const auto error_with = [](const std::string& keys) { return error_of(with_rule("{host: a.test, " + keys + "}")); };
  EXPECT_THAT(error_with("graphql: {mutations: repo.delete}"), HasSubstr("top-level fields"));
  EXPECT_THAT(error_with("graphql: {mutation: a}"), HasSubstr("did you mean 'mutations'"));
  EXPECT_THAT(error_with("graphql: {mutations: a}, methods: GET"), HasSubstr("sent by POST"));
  EXPECT_THAT(error_with("graphql: {}, mode: tcp"), HasSubstr("cannot be enforced"));
}

}  // namespace
}  // namespace penstock::protocols
