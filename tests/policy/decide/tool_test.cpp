#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy/decide/identify.hpp"
#include "policy/lint/warnings.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// The tool's name, or the code of the refusal. Each token is the name of its variable.
std::string caller(const std::string& tools, const Listener& listener, const char* client,
                   const std::optional<ProxyLogin>& login = {}, std::optional<std::uint32_t> uid = {}) {
  const Policy policy = loaded("version: 1\ntools:" + tools);
  const auto identifier =
      must(ToolIdentifier::create(policy, [](const SecretRef& token) { return Result<Secret>(Secret(token.name)); }));
  const auto tool = identifier.identify(listener, *IpAddress::parse(client), login, uid);
  return tool ? (*tool)->name : std::string(code_of(tool.error().reason));
}

const std::string matched_tools = R"(
  wide: {match: {source: 10.0.0.0/8}}
  narrow: {match: {source: 10.1.0.0/16}}
  keyed: {match: [{token: {env: ONE}}, {token: {env: TWO}, source: 10.2.0.0/16}]}
)";

TEST(Identify, TakesTheFirstWayThatApplies) {
  const std::string tools = matched_tools + "  default: {allow: []}";
  EXPECT_EQ(caller(tools, {.tool = "wide"}, "10.1.0.1", {{"keyed", "ONE"}}), "wide");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {{"keyed", "ONE"}}), "keyed");
  EXPECT_EQ(caller(tools, {}, "10.2.0.1", {{"keyed", "TWO"}}), "keyed");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1"), "narrow");
  EXPECT_EQ(caller(tools, {}, "10.2.0.1"), "wide");
  EXPECT_EQ(caller(tools, {}, "127.0.0.1"), "default");
}

TEST(Identify, AUidComesAfterCredentialsAndBeforeASource) {
  const std::string tools = matched_tools + R"(
  root: {match: {uid: 0}}
  root_near: {match: {uid: 0, source: 10.2.0.0/16}}
  both: {match: {uid: [7, 8], token: {env: THREE}}})";
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {}, 0), "root");
  EXPECT_EQ(caller(tools, {}, "10.2.0.1", {}, 0), "root_near");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1"), "narrow");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {}, 7), "narrow");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {{"keyed", "ONE"}}, 0), "keyed");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {{"both", "THREE"}}, 8), "both");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {{"both", "THREE"}}, 0), "proxy_auth_required");
  EXPECT_EQ(caller(tools, {}, "10.1.0.1", {{"both", "THREE"}}), "proxy_auth_required");
}

TEST(Identify, WrongCredentialsNeverFallThrough) {
  for (const ProxyLogin login : std::vector<ProxyLogin>{
           {"keyed", "ON"}, {"keyed", ""}, {"keyed", "TWO"}, {"wide", "ONE"}, {"default", ""}, {"nobody", "ONE"}}) {
    EXPECT_EQ(caller(matched_tools + "  default: {allow: []}", {}, "10.1.0.1", login), "proxy_auth_required")
        << login.tool << ':' << login.token;
  }
}

TEST(Identify, AsksForATokenOnlyWhereOneCouldHelp) {
  EXPECT_EQ(caller(matched_tools, {}, "127.0.0.1"), "proxy_auth_required");
  EXPECT_EQ(caller(matched_tools, {.mode = Listener::Mode::transparent}, "127.0.0.1"), "unknown_tool");
  EXPECT_EQ(caller("\n  a: {match: {token: {env: A}, source: 10.0.0.0/8}}", {}, "127.0.0.1"), "unknown_tool");
}

TEST(Identify, AListenerServesOnlyItsClients) {
  const Listener listener{.tool = "wide", .from = {must(Cidr::parse("172.18.0.0/24"))}};
  EXPECT_EQ(caller(matched_tools, listener, "172.18.0.9"), "wide");
  EXPECT_EQ(caller(matched_tools, listener, "172.18.1.9"), "unknown_tool");
}

TEST(Identify, RefusesAnEmptyOrUnreadableToken) {
  const Policy policy = loaded("version: 1\ntools:" + matched_tools);
  for (const Result<Secret>& token :
       {Result<Secret>(Secret("")), Result<Secret>(Error{Reason::bad_configuration, "gone"})}) {
    const auto identifier = ToolIdentifier::create(policy, [&](const SecretRef&) { return token; });
    ASSERT_FALSE(identifier);
    EXPECT_THAT(identifier.error().message, HasSubstr("tool 'keyed'"));
  }
}

std::vector<std::string> limit_keys(const std::string& keys) {
  const Policy policy = loaded("version: 1\ntools:\n  default: " + keys);
  std::vector<std::string> found;
  for (const Limit& limit : policy.tools[0].limits) found.push_back(limit.key);
  for (const Rule& rule : policy.tools[0].allow) {
    for (const Limit& limit : rule.limits) found.push_back(limit.key);
  }
  return found;
}

TEST(LimitKeys, FollowTheNameElseTheMatchKeys) {
  const auto plain = limit_keys("{allow: [{host: a.test, limits: {requests: 1/s}}]}");
  EXPECT_EQ(plain, limit_keys("{allow: [b.test, {host: a.test, limits: {requests: 9/s}}]}"));
  EXPECT_NE(plain, limit_keys("{allow: [{host: a.test, methods: GET, limits: {requests: 1/s}}]}"));
  EXPECT_EQ(limit_keys("{allow: [{name: n, host: a.test, limits: {requests: 1/s}}]}"),
            limit_keys("{allow: [{name: n, host: b.test, limits: {requests: 1/s}}]}"));
}

TEST(LimitKeys, AreDistinctExceptWithinAPreset) {
  const auto keys = limit_keys(R"({limits: [{requests: 1/s, concurrent: 2}, {requests: 1/s, per: client},
                                           {requests: 1/h}, {requests: 2/h}],
                                  allow: [{host: a.test, limits: {requests: 1/s}}]})");
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 6U);
  const auto shared = limit_keys("{allow: [{preset: pypi, limits: {requests: 1/s}}]}");
  EXPECT_GT(shared.size(), 1U);
  EXPECT_EQ(std::set(shared.begin(), shared.end()).size(), 1U);
}

std::vector<std::string> warnings_for(const std::string& tools) {
  std::vector<std::string> messages;
  for (const Warning& warning : find_warnings(loaded("version: 1\ntools: " + tools)))
    messages.push_back(warning.message);
  return messages;
}

TEST(Warnings, NameRiskyAndDeadRules) {
  const std::string keyed = "{default: {allow: [{host: a.test, credential: k}]}}\ncredentials: {k: {source: {env: K}, ";
  for (const auto& [tools, expected] : std::vector<std::pair<std::string, std::string>>{
           {"{default: {allow: ['*.a.test', GET x.a.test/a]}}", "default.allow[1] has no effect: default.allow[0]"},
           {"{default: {allow: [GET a.test/a/**, HEAD a.test/a/*/c]}}", "comes first"},
           {"{default: {allow: [10.1.0.0/16], deny: [10.0.0.0/8]}}", "default.deny[0] (line 2) denies all"},
           {"{default: {allow: [169.254.169.254]}}", "never reachable"},
           {"{default: {allow: ['*']}}", "writing to any host"},
           {"{default: {allow: ['GET *']}}", "reading from any host"},
           {"{default: {allow: ['*.com']}}", "top-level domain"},
           {"{default: {allow: [{host: a.test, addresses: 0.0.0.0/0}]}}", "every private"},
           {"{default: {deny: [{host: a.test, methods: FROBNICATE}]}}", "spelling"},
           {"{coder: {allow: [a.test]}}", "no client can be tool 'coder'"},
           {"{default: {match: {token: {env: T}}}}", "does not guard"},
           {"{default: {allow: []}}\ncredentials: {k: {source: {env: K}}}", "used by no rule"},
           {keyed + "plaintext: true}}", "unencrypted"},
           {keyed + "hosts: ['*']}}", "host of its choice"}}) {
    EXPECT_THAT(warnings_for(tools), ElementsAre(HasSubstr(expected))) << tools;
  }
}

TEST(Warnings, LeaveSoundPoliciesAlone) {
  for (const char* tools : {"{default: {allow: [GET x.a.test/a, '*.a.test', a.test]}}",
                            "{default: {allow: [GET a.test, 'GET,POST a.test', 'a.test:81']}}",
                            "{default: {allow: [a.test/a/*, a.test/a/**], deny: [DELETE a.test, a.test/a/b]}}",
                            "{default: {allow: [{preset: pypi}, {preset: cargo}, {preset: go}]}}",
                            "{coder: {allow: []}}\nserver: {listen: {address: '127.0.0.1:1', tool: coder}}"}) {
    EXPECT_THAT(warnings_for(tools), IsEmpty()) << tools;
  }
}

}  // namespace
}  // namespace penstock::policy
