#include <gmock/gmock.h>

#include "policy/lint/warnings.hpp"
#include "tests/policy/load/loading.hpp"

namespace penstock::policy::loading {
namespace {

using ::testing::HasSubstr;

std::string with_rules(const std::string& allow, const std::string& deny = "") {
  return "version: 1\ntools:\n  default:\n    allow: [" + allow + "]\n    deny: [" + deny + "]\n";
}

std::string outcome(const Decision& decision) {
  return decision.refusal ? std::string(code_of(decision.refusal->reason)) : decision.rule->id;
}

std::string request(const Policy& policy, const std::string& method, const std::string& url) {
  return outcome(ask(policy.tools.front(), method, *Url::parse(url)));
}

std::string connect(const Policy& policy, const std::string& target) {
  const Authority authority = *Authority::parse(target, std::nullopt);
  return outcome(decide_destination(policy.tools.front(), authority.host, authority.port));
}

TEST(Modes, TheNarrowestHostSetsTheModeAndRequestsNeverMeetAnOpaqueRule) {
  const Policy policy =
      load(with_rules(R"({name: web, host: "*.test"}, {name: tls, host: "*.a.test", mode: passthrough},
      {name: raw, host: db.a.test, ports: [443, 5432], mode: tcp}, {host: 10.0.0.0/8, mode: tcp})",
                      "no.a.test, 10.9.0.0/16, DELETE *.test"));
  EXPECT_EQ(connect(policy, "b.test:443"), "web");
  EXPECT_EQ(connect(policy, "x.a.test:443"), "tls");
  EXPECT_EQ(connect(policy, "db.a.test:443"), "raw");
  EXPECT_EQ(connect(policy, "db.a.test:80"), "tls");
  EXPECT_EQ(connect(policy, "db.a.test:22"), "port_not_allowed");
  EXPECT_EQ(connect(policy, "no.a.test:443"), "denied_by_rule");
  EXPECT_EQ(connect(policy, "10.9.0.1:443"), "denied_by_rule");
  EXPECT_EQ(request(policy, "GET", "http://x.a.test/"), "web");
  EXPECT_EQ(request(policy, "GET", "http://db.a.test:5432/"), "port_not_allowed");
  EXPECT_EQ(request(policy, "GET", "https://10.0.0.1/"), "port_not_allowed");
}

TEST(Modes, WhatCannotBeEnforcedDoesNotLoad) {
  const std::string opaque = R"({host: "*.a.test", mode: passthrough})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {with_rules("{host: a.test, mode: tcp, methods: GET}"), "'methods' cannot be enforced"},
      {with_rules("{host: a.test, mode: tcp, paths: /a}"), "'paths' cannot be enforced"},
      {with_rules("{host: a.test/a, mode: passthrough}"), "the path in 'host'"},
      {with_rules("{host: a.test, mode: tcp, redaction: {requests: block}}"), "'redaction' cannot"},
      {with_rules("{preset: pypi, mode: passthrough}"), "'preset' cannot"},
      {with_rules("{host: a.test, mode: tcp, credential: c}") + "credentials: {c: {source: {env: K}}}",
       "'credential' cannot"},
      {with_rules("a.test, {host: a.test, mode: tcp}"), "only one mode"},
      {with_rules(opaque + ", GET x.a.test"), "only one mode"},
      {with_rules(opaque + R"(, {host: "*.a.test", mode: tcp})"), "only one mode"},
      {with_rules("{host: 10.0.0.0/8, mode: tcp}, 10.1.0.0/16"), "only one mode"},
      {with_rules("{host: '*.test', ports: 80, mode: tcp}, {host: a.test, ports: 443, mcp: {}}"), "cannot be enforced"},
      {with_rules("{host: '*.test', ports: 80, mode: tcp}, {host: a.test, ports: 8443, mcp: {}}"), "(it loaded)"},
      {with_rules(opaque, "DELETE x.a.test"), "cannot be seen"},
      {with_rules(opaque, R"("*.a.test/admin")"), "cannot be seen"},
      {with_rules("a.test, {host: a.test, ports: 22, mode: tcp}", "DELETE a.test:443"), "(it loaded)"},
      {with_rules(opaque + ", a.test", "DELETE a.test"), "(it loaded)"},
  };
  for (const auto& [text, advice] : cases) EXPECT_THAT(error_of(text), HasSubstr(advice)) << text;
}

TEST(Modes, AWildcardDenyThatSkipsAnOpaqueHostIsTheOnlyWarning) {
  const auto warnings =
      find_warnings(load(with_rules(R"("*.a.test", {host: x.a.test, mode: tcp})", "DELETE *.a.test")));
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_THAT(warnings.front().message, HasSubstr("default.deny[0] skips x.a.test"));
}

TEST(Modes, WebSocketIsAMethodOfItsOwnThatADenyOnGetCovers) {
  const Policy policy = load(with_rules("GET a.test, websocket b.test, c.test", "GET c.test/no"));
  EXPECT_EQ(request(policy, "WEBSOCKET", "wss://a.test/"), "method_not_allowed");
  EXPECT_EQ(request(policy, "WEBSOCKET", "ws://b.test/"), "default.allow[1]");
  EXPECT_EQ(request(policy, "GET", "https://b.test/"), "method_not_allowed");
  EXPECT_EQ(request(policy, "WEBSOCKET", "wss://c.test/"), "default.allow[2]");
  EXPECT_EQ(request(policy, "WEBSOCKET", "wss://c.test/no"), "denied_by_rule");
}

TEST(ParentProxy, CarriesAllButItsBypassAndNeverResolvesAnAddress) {
  const Policy policy =
      load(with_section(R"(upstream: {proxy: {url: "http://[::1]:3128/", bypass: "*.corp.test", resolve: parent}})"));
  const ParentProxy& parent = *policy.upstream.proxy;
  EXPECT_EQ(parent.authority.to_string(), "[::1]:3128");
  EXPECT_TRUE(parent.resolves(*Host::parse("a.test")));
  EXPECT_FALSE(parent.carries(*Host::parse("a.corp.test")));
  EXPECT_FALSE(parent.resolves(*Host::parse("a.corp.test")));
  EXPECT_FALSE(parent.resolves(*Host::parse("10.0.0.1")));
}

TEST(ParentProxy, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{{"{url: 'socks5://p.test'}", "only an http"},
                                                               {"{url: 'http://me:pw@p.test'}", "'auth'"},
                                                               {"{url: 'http://p.test/a.pac'}", "no path"},
                                                               {"{url: p.test, resolve: remote}", "parent"},
                                                               {"{bypass: a.test}", "has no 'url'"}};
  for (const auto& [keys, advice] : cases) {
    EXPECT_THAT(error_of(with_section("upstream: {proxy: " + keys + "}")), HasSubstr(advice));
  }
}

}  // namespace
}  // namespace penstock::policy::loading
