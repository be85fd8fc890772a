#include "policy/decide/binding.hpp"

#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"
#include "tests/support/bound_rules.hpp"

namespace penstock::policy {
namespace {

class Binding : public ::testing::Test {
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
    EXPECT_EQ(testing::bound_rules(of("POST", path), "graphql").size(), 1U) << path;
  }
  EXPECT_TRUE(testing::bound_rules(of("POST", "/graphqlx"), "graphql").empty());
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
  EXPECT_TRUE(testing::bound_rules(of("POST", odd + std::string(2000, 'x')), "graphql").empty());
  EXPECT_TRUE(testing::bound_rules(of("POST", '/' + std::string(60'000, 'x')), "graphql").empty());
  const Bindings tangled = of("POST", odd + std::string(2048, 'x'));
  EXPECT_EQ(testing::bound_rules(tangled, "graphql").size(), 1U);
  EXPECT_EQ(testing::bound_rules(tangled, "git").size(), 1U);
}

TEST_F(Binding, MethodsNarrowOnlyApproval) {
  const std::string_view overrides[] = {"delete"};
  EXPECT_EQ(testing::bound_rules(of("GET", "/graphql"), "graphql").size(), 1U);
  EXPECT_TRUE(of("POST", "/items/").approval.empty());
  EXPECT_EQ(of("POST", "/items/", 443, overrides).approval.size(), 1U);
}

TEST_F(Binding, TheTwoWebPortsStandForEachOther) {
  EXPECT_EQ(testing::bound_rules(of("POST", "/graphql", 80), "graphql").size(), 1U);
  EXPECT_TRUE(testing::bound_rules(of("POST", "/graphql", 8443), "graphql").empty());
  EXPECT_TRUE(needs_inspection(tool(), host_, 80));
  EXPECT_FALSE(needs_inspection(tool(), host_, 8443));
}

TEST_F(Binding, AGitRuleBindsAllOfGitButHoldsOnlyItsOwnRepositories) {
  EXPECT_EQ(testing::bound_rules(of("POST", "/c/d/git-upload-pack"), "git").size(), 1U);
  EXPECT_TRUE(of("POST", "/c/d/git-upload-pack").approval.empty());
  EXPECT_EQ(of("POST", "/a/b/git-upload-pack").approval.size(), 1U);
  EXPECT_EQ(of("POST", "/a//b/git-upload-pack").approval.size(), 1U);
  EXPECT_TRUE(testing::bound_rules(of("GET", "/a/b"), "git").empty());
}

}  // namespace
}  // namespace penstock::policy
