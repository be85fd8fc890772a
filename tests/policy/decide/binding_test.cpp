#include "policy/decide/binding.hpp"

#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

class Binding : public testing::Test {
 protected:
  Bindings of(std::string_view method, std::string_view path, std::uint16_t port = 443,
              std::span<const std::string_view> overrides = {}) const {
    return bindings_for(tool(), {host_, port, true, method, path, overrides});
  }
  const Tool& tool() const { return policy_.tools.front(); }

  Host host_ = must(Host::parse_typed("a.test"));
  Policy policy_ = loaded(R"(
version: 1
tools:
  default:
    enforce: false
    allow:
      - a.test
      - {host: "https://a.test/graphql", methods: POST, graphql: {}}
      - {host: "*.test", methods: DELETE, paths: /items/, approval: true}
      - {host: a.test, git: {repos: a/b}, approval: true}
)");
};

TEST_F(Binding, AScopeTakesInEverySpellingOfItsPath) {
  for (const char* path : {"/graphql", "/graphql/", "/GraphQL//", "//graphql", "/graph%71l;x", "/graphql%2F"}) {
    EXPECT_EQ(of("POST", path).of("graphql").size(), 1U) << path;
  }
  EXPECT_TRUE(of("POST", "/graphqlx").of("graphql").empty());
  EXPECT_EQ(of("DELETE", "/items").approval.size(), 1U);
}

TEST_F(Binding, AScopeTakesInLettersThatBecomeAscii) {
  for (const char* path : {"/%C4%B0tems", "/\xc4%b1tem\xc5\xbf", "/item%u0073/"}) {
    EXPECT_EQ(of("DELETE", path).approval.size(), 1U) << path;
  }
  EXPECT_TRUE(of("DELETE", "/%C4%B2tems").approval.empty());
}

TEST_F(Binding, SoDoesADenyRule) {
  const Policy policy = loaded("{version: 1, tools: {default: {allow: a.test, deny: a.test/kit/**}}}");
  const auto allows = [&](const char* path) {
    return decide(policy.tools[0], {host_, 443, true, "GET", path}).allowed();
  };
  EXPECT_FALSE(allows("/%E2%84%AAit/x"));
  EXPECT_FALSE(allows("/%U006Bit"));
  EXPECT_TRUE(allows("/%E2%84%ABit/x"));
}

TEST_F(Binding, APathTooTangledToReadIsInEveryScope) {
  const std::string odd = "/x%2F;\\/";
  EXPECT_TRUE(of("POST", odd + std::string(2000, 'x')).of("graphql").empty());
  EXPECT_TRUE(of("POST", '/' + std::string(60'000, 'x')).of("graphql").empty());
  const Bindings tangled = of("POST", odd + std::string(2048, 'x'));
  EXPECT_EQ(tangled.of("graphql").size(), 1U);
  EXPECT_EQ(tangled.of("git").size(), 1U);
}

TEST_F(Binding, MethodsNarrowOnlyApproval) {
  const std::string_view overrides[] = {"delete"};
  EXPECT_EQ(of("GET", "/graphql").of("graphql").size(), 1U);
  EXPECT_TRUE(of("POST", "/items/").approval.empty());
  EXPECT_EQ(of("POST", "/items/", 443, overrides).approval.size(), 1U);
}

TEST_F(Binding, TheTwoWebPortsStandForEachOther) {
  EXPECT_EQ(of("POST", "/graphql", 80).of("graphql").size(), 1U);
  EXPECT_TRUE(of("POST", "/graphql", 8443).of("graphql").empty());
  EXPECT_TRUE(needs_inspection(tool(), host_, 80));
  EXPECT_FALSE(needs_inspection(tool(), host_, 8443));
}

TEST_F(Binding, AGitRuleBindsAllOfGitButHoldsOnlyItsOwnRepositories) {
  EXPECT_EQ(of("POST", "/c/d/git-upload-pack").of("git").size(), 1U);
  EXPECT_TRUE(of("POST", "/c/d/git-upload-pack").approval.empty());
  EXPECT_EQ(of("POST", "/a/b/git-upload-pack").approval.size(), 1U);
  EXPECT_EQ(of("POST", "/a//b/git-upload-pack").approval.size(), 1U);
  EXPECT_TRUE(of("GET", "/a/b").of("git").empty());
}

}  // namespace
}  // namespace penstock::policy
