#include "policy/decide/decision.hpp"

#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

// Counts allocations, for the promise that allowing a plain request makes none.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

namespace penstock::policy {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Tool tool_with(const std::string& keys, const std::string& credentials = "") {
  const std::string more = credentials.empty() ? "" : "credentials:\n" + credentials + "\n";
  return loaded("version: 1\n" + more + "tools:\n  default:\n" + keys).tools.front();
}

struct Extras {
  std::vector<std::string_view> overrides;
  bool has_body = false;
};

Decision ask(const Tool& tool, std::string_view request, const Extras& extras = {}) {
  const std::string_view method = take_until(request, ' ');
  const Url url = must(Url::parse(request));
  return decide(tool,
                {url.authority.host, url.authority.port, url.tls, method, url.path, extras.overrides, extras.has_body});
}

/// The id of the rule that allows, or the code of the refusal.
std::string outcome(const Decision& decision) {
  return decision.allowed() ? decision.rule->id : std::string(code_of(decision.refusal->reason));
}

void expect_outcomes(const Tool& tool, const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [request, expected] : cases) EXPECT_EQ(outcome(ask(tool, request)), expected) << request;
}

TEST(Decision, NothingListedMeansNothingAllowed) {
  for (const char* keys : {"    allow: []", "    allow:", "    deny: [b.test]"}) {
    expect_outcomes(tool_with(keys), {{"GET a.test", "host_not_allowed"}});
  }
}

TEST(Decision, MatchesHostsByWholeLabels) {
  expect_outcomes(tool_with(R"(
    allow:
      - {name: below, host: "*.ok.test"}
      - {name: exact, host: api.test}
      - {name: range, host: 93.184.216.0/21}
      - {name: six, host: "2606:2800::/32"})"),
                  {{"GET a.ok.test", "below"},
                   {"GET a.b.c.OK.test.", "below"},
                   {"GET ok.test", "host_not_allowed"},
                   {"GET notok.test", "host_not_allowed"},
                   {"GET a.ok.test.evil.test", "host_not_allowed"},
                   {"GET api.test", "exact"},
                   {"GET http://api.test", "exact"},
                   {"GET a.api.test", "host_not_allowed"},
                   {"GET api.test:9999", "port_not_allowed"},
                   {"GET 93.184.223.255", "range"},
                   {"GET [::ffff:93.184.216.1]", "range"},
                   {"GET 93.184.224.0", "host_not_allowed"},
                   {"GET [2606:2800::1]", "six"},
                   {"GET [2606:2801::1]", "host_not_allowed"}});
}

TEST(Decision, TheFirstAllowInTheFileDecidesWhateverItsKindOfHost) {
  expect_outcomes(tool_with(R"(
    allow:
      - {name: any, host: "*", paths: /1}
      - {name: below, host: "*.ok.test", paths: [/1, /2]}
      - {name: exact, host: a.ok.test, paths: [/1, /2, /3]}
      - {name: last, host: "*.test"})"),
                  {{"GET a.ok.test/1", "any"},
                   {"GET a.ok.test/2", "below"},
                   {"GET a.ok.test/3", "exact"},
                   {"GET a.ok.test/4", "last"}});
}

TEST(Decision, GivesTheMostSpecificReason) {
  expect_outcomes(tool_with("    allow: [GET a.test/a, POST a.test/b, 'a.test:8443']"),
                  {{"HEAD a.test/a", "default.allow[0]"},
                   {"get a.test/a", "method_not_allowed"},
                   {"PUT a.test/a", "method_not_allowed"},
                   {"POST a.test/a", "path_not_allowed"},
                   {"GET a.test:1/a", "port_not_allowed"},
                   {"G@T a.test/a", "bad_request"}});
}

TEST(Decision, AnyDenyWins) {
  const Tool tool = tool_with(R"(
    allow: [{name: all, host: "*.a.test", ports: [443, 8443]}]
    deny: [DELETE *.a.test, GET x.a.test/admin/**, y.a.test])");
  expect_outcomes(tool, {{"DELETE x.a.test", "denied_by_rule"},
                         {"delete x.a.test", "denied_by_rule"},
                         {"HEAD x.a.test/Admin", "denied_by_rule"},
                         {"POST x.a.test/admin", "all"},
                         {"GET y.a.test:8443", "denied_by_rule"}});
  EXPECT_EQ(ask(tool, "GET y.a.test").rule->id, "default.deny[2]");
}

TEST(Decision, RefusesDotSegmentsInAnySpelling) {
  const Tool tool = tool_with("    allow: [{name: pub, host: a.test, paths: /pub/**}]");
  for (const std::string tail : {"..",
                                 "%2e",
                                 "../x",
                                 "./../x",
                                 ".;a/x",
                                 "%2e%2e/x",
                                 ".%2E/x",
                                 "..%2fx",
                                 "a%2f..",
                                 "..\\x",
                                 "a\\..\\x",
                                 "..%5cx",
                                 "..;/x",
                                 "..;a=b/x",
                                 "..%3b/x",
                                 "%252e%252e/x",
                                 "%25%32%65./x",
                                 "..%20/x",
                                 "%c0%ae%c0%ae/x",
                                 "%u002e%u002e/x",
                                 "a%00b",
                                 "%2525252525252525252541"}) {
    EXPECT_EQ(outcome(ask(tool, "GET a.test/pub/" + tail)), "bad_request") << tail;
  }
  for (const std::string tail :
       {".", "./x", ".well-known/x", "a..b", "...", "..a", "a.", "v1...v2", "100%", "%25", "@scope%2fpkg"}) {
    EXPECT_EQ(outcome(ask(tool, "GET a.test/pub/" + tail)), "pub") << tail;
  }
}

TEST(Decision, ASingleDotIsReadBothWays) {
  const Tool tool = tool_with("    allow: [{name: pub, host: a.test, paths: /pub/**}]\n    deny: [a.test/pub/key]");
  EXPECT_EQ(outcome(ask(tool, "GET a.test/pub/./key")), outcome(ask(tool, "GET a.test/pub/key")));
  EXPECT_NE(outcome(ask(tool, "GET a.test/pub/./key")), "pub");
  EXPECT_EQ(outcome(ask(tool, "GET a.test/./pub/x")), "path_not_allowed");
}

TEST(Decision, RefusesATargetThatIsNoPath) {
  const Tool tool = tool_with("    allow: [a.test]");
  const Host host = must(Host::parse("a.test"));
  for (const char* path : {"a", "*", "/a#b", "/a\tb"}) {
    EXPECT_EQ(outcome(decide(tool, {host, 443, true, "GET", path})), "bad_request") << path;
  }
  EXPECT_TRUE(decide(tool, {host, 443, true, "OPTIONS", "*"}).allowed());
}

TEST(Decision, HoldsMethodOverridesToTheSameRule) {
  const Tool tool = tool_with(R"(
    allow: [{name: edit, host: a.test, methods: [POST, PATCH]}, PUT a.test, b.test]
    deny: [DELETE b.test])");
  EXPECT_EQ(outcome(ask(tool, "POST a.test", {{"patch", ""}})), "edit");
  EXPECT_EQ(outcome(ask(tool, "POST a.test", {{"PATCH", "PUT"}})), "method_not_allowed");
  EXPECT_EQ(outcome(ask(tool, "POST b.test", {{"GET, delete"}})), "denied_by_rule");
  EXPECT_EQ(outcome(ask(tool, "POST b.test", {{"\"DELETE\""}})), "bad_request");
}

TEST(Decision, AReadOnlyRuleLeavesBodiesToALaterRule) {
  const Tool tool = tool_with("    allow: [GET a.test, {name: search, host: a.test, methods: [GET, POST], paths: /s}]");
  EXPECT_EQ(outcome(ask(tool, "GET a.test/s", {.has_body = true})), "search");
  const Decision refused = ask(tool, "GET a.test/t", {.has_body = true});
  ASSERT_EQ(outcome(refused), "method_not_allowed");
  EXPECT_THAT(refused.refusal->message, HasSubstr("has a body"));
}

TEST(Decision, GuardsCredentials) {
  expect_outcomes(tool_with(R"(
    allow:
      - {name: tls, host: a.test, credential: key}
      - {name: plain, host: b.test, credential: plain}
      - {name: scoped, host: "*.c.test", credential: scoped}
      - {name: open, host: "*.test", methods: GET})",
                            R"(
  key: {source: {env: KEY}}
  plain: {source: {env: KEY}, plaintext: true}
  scoped: {source: {env: KEY}, hosts: [api.c.test]})"),
                  {{"GET https://a.test", "tls"},
                   {"GET http://a.test", "port_not_allowed"},
                   {"GET http://a.test:443", "port_not_allowed"},
                   {"GET http://b.test", "plain"},
                   {"TRACE a.test", "method_not_allowed"},
                   {"trace b.test", "method_not_allowed"},
                   {"GET api.c.test", "scoped"},
                   {"GET other.c.test", "open"},
                   {"POST other.c.test", "method_not_allowed"}});
}

TEST(Decision, SuggestsARuleThatWorks) {
  const std::string rules = "    allow:\n      - GET a.test/a\n";
  for (const char* request :
       {"GET b.test/x", "GET a.test:8443/a", "PUT a.test/a", "GET a.test/@s%2fp;v=1",
        "GET a.test/x:", "PROPFIND a.test/a", "POST a.test/a**b", "GET 10.0.0.1:81/", "POST [fd00::1]:8080/x"}) {
    for (const Extras& extras : {Extras{}, Extras{{"delete"}}, Extras{.has_body = true}}) {
      const Decision refused = ask(tool_with(rules), request, extras);
      ASSERT_FALSE(refused.allowed()) << request;
      EXPECT_THAT(refused.refusal->message, HasSubstr("would allow it: " + refused.suggestion));
      EXPECT_TRUE(ask(tool_with(rules + "      - " + refused.suggestion), request, extras).allowed())
          << refused.suggestion;
    }
  }
  EXPECT_EQ(ask(tool_with(rules), "GET 169.254.169.254").suggestion, "");
  const std::string long_path(600, 'p');
  EXPECT_THAT(ask(tool_with(rules), "PUT a.test/" + long_path).refusal->message, Not(HasSubstr("ppp")));
}

TEST(Decision, JudgesADestinationByWhatCouldBeAllowedThere) {
  const Tool tool = tool_with(R"(
    allow:
      - {name: read, host: "*.a.test", methods: GET, paths: /a}
      - {host: "*", ports: 81, methods: GET}
      - {name: inside, host: 10.0.0.1, ports: 81}
    deny: [DELETE x.a.test, "y.a.test:443"])");
  const auto connect = [&](const char* host, std::uint16_t port) {
    return outcome(decide_destination(tool, must(Host::parse(host)), port));
  };
  EXPECT_EQ(connect("x.a.test", 443), "read");
  EXPECT_EQ(connect("y.a.test", 443), "denied_by_rule");
  EXPECT_EQ(connect("y.a.test", 80), "read");
  EXPECT_EQ(connect("x.a.test", 9999), "port_not_allowed");
  EXPECT_EQ(connect("10.0.0.1", 81), "inside");
  EXPECT_EQ(connect("10.0.0.2", 81), "address_not_allowed");
}

TEST(Decision, ChecksWhatANameResolvesTo) {
  const Tool tool = tool_with(R"(
    allow: [a.test, {host: b.test, addresses: [10.2.0.0/16, "0.0.0.0/1", "::/0"]}]
    deny: [10.2.3.0/24, {host: 93.184.216.34, ports: 80}, DELETE 93.184.216.35])");
  const auto reach = [&](std::size_t rule, const char* endpoint) {
    const Endpoint upstream = must(Endpoint::parse(endpoint));
    const Status status = check_address(tool, tool.allow[rule], Host(upstream.address), upstream);
    return status ? "ok" : code_of(status.error().reason);
  };
  for (const char* endpoint : {"127.0.0.1:443", "[::ffff:10.0.0.1]:443", "[64:ff9b::a00:1]:443", "[2002:a00:1::]:443",
                               "100.64.0.1:443", "0.0.0.0:443"}) {
    EXPECT_EQ(reach(0, endpoint), "address_not_allowed") << endpoint;
  }
  EXPECT_EQ(reach(0, "93.184.216.34:443"), "ok");
  EXPECT_EQ(reach(0, "93.184.216.34:80"), "denied_by_rule");
  EXPECT_EQ(reach(0, "93.184.216.35:80"), "ok");
  EXPECT_EQ(reach(1, "10.2.0.1:443"), "ok");
  EXPECT_EQ(reach(1, "10.2.3.1:443"), "denied_by_rule");
  EXPECT_EQ(reach(1, "192.168.0.1:443"), "address_not_allowed");
  EXPECT_EQ(reach(1, "0.0.0.0:443"), "address_not_allowed");
  EXPECT_EQ(reach(1, "[fe80::1]:443"), "address_not_allowed");
}

TEST(Decision, OnlyARuleThatNamesAPrivateAddressReachesIt) {
  expect_outcomes(tool_with(R"(
    allow: [{name: one, host: 127.0.0.1}, {name: net, host: 10.0.0.0/8}, 192.0.0.0/8, 0.0.0.0/0, "*"])"),
                  {{"GET 127.0.0.1", "one"},
                   {"GET 10.1.2.3", "net"},
                   {"GET 192.168.0.1", "address_not_allowed"},
                   {"GET 172.16.0.1", "address_not_allowed"},
                   {"GET [::1]", "address_not_allowed"},
                   {"GET 169.254.169.254", "address_not_allowed"}});
}

TEST(Decision, AllowsAPlainRequestWithoutAllocating) {
  const Tool tool = tool_with(R"(
    allow: ["POST *.long-enough-to-allocate.test/v1/*/items/**"]
    deny: ["*.long-enough-to-allocate.test/v1/admin/**", 10.0.0.0/8])");
  const Host host = must(Host::parse("api.eu.long-enough-to-allocate.test"));
  const Endpoint upstream = must(Endpoint::parse("93.184.216.34:443"));
  const std::size_t before = allocations;
  const Decision decision = decide(tool, {host, 443, true, "POST", "/v1/shop/items/a/b.json", {}, true});
  const bool reachable = decision.allowed() && check_address(tool, *decision.rule, host, upstream);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(reachable);
  EXPECT_GT(before, 0U);
}

}  // namespace
}  // namespace penstock::policy
