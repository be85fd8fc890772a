#include <gmock/gmock.h>

#include "policy/yaml/units.hpp"
#include "tests/policy/load/loading.hpp"

namespace penstock::policy::loading {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

TEST(LoaderForms, EveryWayOfSavingLoadsAlike) {
  const std::string plain = "version: 1\ntools:\n  t:\n    allow: GET bücher.test\n    env: {FACE: 😀}\n";
  const std::u16string wide = u"version: 1\r\ntools:\r\n  t:\r\n    allow: GET bücher.test\r\n    env: {FACE: 😀}\r\n";
  const std::string json =
      "{\n\t\"version\": 1,\n\t\"tools\": {\n\t\t\"t\": {\n\t\t\t\"allow\": [\"GET b\\u00fccher.test\"],\n"
      "\t\t\t\"env\": {\"FACE\":\"😀\"}\n\t\t}\n\t}\n}";
  for (const std::string& text : {
           plain,
           "\uFEFF" + plain,
           replace_all(plain, "\n", "\r\n"),
           replace_all(plain, "\n", "\r"),
           replace_all(plain, "\n", " \t\n\t\n\t# caf\xE9 \u201Cnote\u201D\n"),
           replace_all(plain, ": ", ":\t"),
           replace_all(plain, "version: 1", "version: \"1\""),
           replace_all(plain, "GET bücher.test", "|\n      GET bücher.test"),
           plain.substr(0, plain.size() - 1),
           "%YAML 1.2\n---\n" + plain + "...\n",
           utf16(u"\uFEFF" + wide, false),
           utf16(u"\uFEFF" + wide, true),
           utf16(wide, false),
           json,
           replace_all(replace_all(json, "\n", ""), "\t", ""),
           replace_all(json, "😀", "\\ud83d\\ude00"),
       }) {
    SCOPED_TRACE(text);
    const auto policy = load_text(text, "p.yaml", bare_machine);
    ASSERT_TRUE(policy) << policy.error().message;
    EXPECT_THAT(summarise(policy->tools.at(0).allow), ElementsAre("GET xn--bcher-kva.test 443,80 *"));
    EXPECT_THAT(policy->tools.at(0).env, ElementsAre(Pair("FACE", "😀")));
  }
}

TEST(LoaderForms, Rules) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a.test", "* a.test 443,80 *"},
      {"get,Post A.Test.:8443/v1/**", "GET,POST a.test 8443 /v1/**"},
      {"GET, PUT  *.a.test", "GET,PUT *.a.test 443,80 *"},
      {"BREW a.test", "BREW a.test 443,80 *"},
      {"'*'", "* * 443,80 *"},
      {"search:9200", "* search 9200 *"},
      {"https://a.test/", "* a.test 443 *"},
      {"a.test/", "* a.test 443,80 /"},
      {"GET HTTP://a.test/docs/#top", "GET a.test 80 /docs/"},
      {"https://a.test/@scope/x:y", "* a.test 443 /@scope/x:y"},
      {"10.0.0.0/8", "* 10.0.0.0/8 443,80 *"},
      {"10.0.0.0/8:81/x", "* 10.0.0.0/8 81 /x"},
      {"http://10.0.0.1/8", "* 10.0.0.1 80 /8"},
      {"10.0.0.1/v1", "* 10.0.0.1 443,80 /v1"},
      {"fd00::/8", "* fd00::/8 443,80 *"},
      {"fd00::1", "* fd00::1 443,80 *"},
      {"GET [fd00::1]:81/x", "GET fd00::1 81 /x"},
      {"{host: a.test, ports: 0443, methods: get, paths: /x}", "GET a.test 443 /x"},
      {"{host: 'https://a.test:81/x', methods: 'GET, POST'}", "GET,POST a.test 81 /x"},
  };
  for (const auto& [rule, summary] : cases) {
    EXPECT_THAT(summarise(load(with_rule(rule)).tools.at(0).allow), ElementsAre(summary)) << rule;
  }
  for (const std::string rule : {"a.test", "https://a.test/", "host: a.test"}) {
    EXPECT_THAT(summarise(load(with_rule(rule, "deny")).tools.at(0).deny), ElementsAre("* a.test * *")) << rule;
  }
}

TEST(LoaderForms, NothingListedAllowsNothing) {
  for (const std::string tool : {"{allow: []}", "{allow: }", "{}", ""}) {
    EXPECT_THAT(load("version: 1\ntools:\n  t: " + tool).tools.at(0).allow, IsEmpty()) << tool;
  }
}

TEST(LoaderForms, AnchorsAndMergeKeys) {
  const Policy policy = load(R"(version: 1
tools:
  a:
    allow: &common
      - &read {host: a.test, methods: GET}
      - &write {host: b.test, methods: PUT, ports: 81}
  b:
    allow: [*common, {host: c.test, <<: [*read, *write]}]
)");
  const std::vector<Rule>& rules = policy.tools.at(1).allow;
  EXPECT_THAT(summarise(rules), ElementsAre("GET a.test 443,80 *", "PUT b.test 81 *", "GET c.test 81 *"));
  EXPECT_EQ(rules.at(2).id, "b.allow[2]");
}

TEST(LoaderForms, MatchesAndListenersThatDoNotClash) {
  const Policy policy = load(R"(version: 1
tools:
  a: {match: {source: 10.0.0.0/8}}
  b: {match: {source: 10.0.0.0/16}}
  c: {match: {source: 10.0.0.0/8, token: {env: T}}}
server: {listen: ["127.0.0.1:0", "127.0.0.1:0"]}
)");
  EXPECT_EQ(policy.tools.size(), 3U);
  EXPECT_EQ(policy.server.listen.size(), 2U);
}

TEST(LoaderForms, Sizes) {
  for (const char* text : {"1536", "1,536 bytes", "1536B", "1.5KiB", "1.5 kib", "1.5Ki", "1.536kB", "1.536k"}) {
    EXPECT_EQ(loader::parse_size(text), 1536U) << text;
  }
  EXPECT_EQ(loader::parse_size("2GiB"), std::uint64_t{2} << 30U);
  for (const char* text : {"", "0", "-1MB", "MB", "1e3", "1iB", "1MB/h", "99999TB"}) {
    EXPECT_EQ(loader::parse_size(text), std::nullopt) << text;
  }
}

TEST(LoaderForms, Units) {
  for (const char* text : {"90s", "90 S", "1.5m", "1m30s", "1 min 30 sec", "90000ms", "090 seconds"}) {
    EXPECT_EQ(loader::parse_duration(text), 90s) << text;
  }
  for (const char* text : {"", "90", "0s", "-1s", "1e3s", "s", "1 fortnight", "999999999999d"}) {
    EXPECT_EQ(loader::parse_duration(text), std::nullopt) << text;
  }
  for (const char* text : {"1000/h", "1,000 / hour", "1_000 per Hour", "1000 req/hr", "1000/60m", "1000/1h"}) {
    const auto rate = loader::parse_rate(text);
    ASSERT_TRUE(rate) << text;
    EXPECT_EQ(rate->count, 1000U);
    EXPECT_EQ(rate->period, 1h);
  }
  for (const char* text :
       {"60", "/min", "60/", "1.5/s", "1,5/s", "-1/s", "5/500ms", "5/0s", "99999999999999999999/s"}) {
    EXPECT_FALSE(loader::parse_rate(text)) << text;
  }
}

TEST(LoaderCompatibility, TheFirstVersionKeepsItsMeaning) {
  const std::string directory = "tests/policy/load/";
  const Policy policy = must(load_file(directory + "version-1.yaml", bare_machine));

  const Tool& coder = policy.tools.at(0);
  EXPECT_EQ(coder.matches.at(0).token, (SecretRef{SecretRef::Kind::env, "CODER_TOKEN"}));
  EXPECT_EQ(coder.matches.at(1).sources.at(1).to_string(), "fd00:1::/64");
  EXPECT_THAT(summarise(coder.deny), ElementsAre("DELETE *.python.org * *"));
  EXPECT_EQ(coder.deny.at(0).id, "coder.deny[0]");
  EXPECT_EQ(coder.limits.at(0).count, 600U);
  EXPECT_EQ(coder.limits.at(0).period, 1min);

  const Rule& model = coder.allow.back();
  EXPECT_THAT(summarise({model}),
              ElementsAre("POST api.model.example 443,8443 /v1/messages,/v1/messages/**,re:/v2/[a-z]+"));
  EXPECT_EQ(model.id, "model");
  EXPECT_EQ(model.location.to_string(), directory + "version-1.yaml:13:9");
  EXPECT_EQ(model.credential, policy.credentials.at(0));
  EXPECT_EQ(model.limits.at(1).kind, Limit::Kind::concurrent);
  EXPECT_EQ(model.limits.at(1).per, Limit::Per::client);
  EXPECT_EQ(model.request_redaction, redaction::Action::block);
  EXPECT_EQ(coder.allow.at(coder.allow.size() - 2).id, "coder.allow[2]");

  const auto injection = [&](std::size_t index) {
    const Injection& inject = policy.credentials.at(index)->inject;
    return std::tuple(inject.kind, inject.name, inject.format);
  };
  EXPECT_EQ(injection(0), std::tuple(Injection::Kind::header, "x-api-key", "token {secret}"));
  EXPECT_EQ(injection(1), std::tuple(Injection::Kind::basic, "robot", "{secret}"));
  EXPECT_EQ(injection(2), std::tuple(Injection::Kind::query, "key", "{secret}"));
  EXPECT_EQ(injection(3), std::tuple(Injection::Kind::bearer, "", "{secret}"));
  EXPECT_EQ(policy.credentials.at(1)->source, (SecretRef{SecretRef::Kind::file, directory + "secrets/mirror"}));
  EXPECT_EQ(policy.credentials.at(2)->secrets().at(0).name, "/run/maps");
  EXPECT_TRUE(policy.credentials.at(2)->plaintext);
  EXPECT_FALSE(policy.credentials.at(3)->plaintext);

  EXPECT_EQ(policy.redaction.requests, redaction::Action::log);
  EXPECT_EQ(policy.redaction.values.at(0).name, "DB_PASSWORD");
  EXPECT_EQ(policy.audit.path, directory + "audit.jsonl");

  const Listener& listener = policy.server.listen.at(1);
  EXPECT_EQ(listener.address.to_string(), "172.18.0.1:15001");
  EXPECT_EQ(listener.mode, Listener::Mode::transparent);
  EXPECT_EQ(listener.tool, "coder");
  EXPECT_EQ(listener.from.at(0).to_string(), "172.18.0.0/24");
  EXPECT_EQ(policy.server.workers, 2U);
  EXPECT_EQ(policy.server.ca->key, directory + "ca.key");
  EXPECT_EQ(policy.server.max_connections, 1000U);
  EXPECT_EQ(policy.server.max_connections_per_client, 100U);

  EXPECT_EQ(policy.upstream.resolvers.at(1).to_string(), "10.0.0.2:53");
  EXPECT_EQ(policy.upstream.ca_file, directory + "corp-ca.pem");
  EXPECT_EQ(policy.upstream.timeouts.connect, 5s);
  EXPECT_EQ(policy.upstream.timeouts.first_byte, 2min);
  EXPECT_EQ(policy.upstream.timeouts.idle, 1h);
}

TEST(LoaderCompatibility, TheSamplesPassTheirOwnTests) {
  for (const std::string path : {"configs/example.yaml", "tests/policy/load/version-1.yaml"}) {
    const Policy policy = must(load_file(path, bare_machine));
    EXPECT_FALSE(policy.tests.empty());
    for (const Expectation& test : policy.tests) {
      EXPECT_EQ(ask(*policy.find_tool(test.tool), test.method, test.url).allowed(), test.allowed)
          << test.location.to_string();
    }
  }
}

}  // namespace
}  // namespace penstock::policy::loading
