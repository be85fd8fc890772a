#include <gmock/gmock.h>

#include "tests/policy/load/loading.hpp"

namespace penstock::policy::loading {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

struct Case {
  std::string text;
  std::string place;  // LINE or LINE:COLUMN
  std::string advice;
};

void expect_mistakes(const std::vector<Case>& cases) {
  for (const auto& [text, place, advice] : cases) {
    EXPECT_THAT(error_of(text), AllOf(StartsWith("p.yaml:" + place + ":"), HasSubstr("; "), HasSubstr(advice)))
        << text.substr(0, 300);
  }
}

std::string repeat(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string with_credential(const std::string& keys) {
  return with_section("credentials: {c: {source: {env: K}, " + keys + "}}");
}

TEST(LoaderMistakes, WhatYamlCppWouldLetThrough) {
  expect_mistakes({
      {"version: 1\ntools:\n  t:\n    deny: a.test\n    deny: b.test\n", "5:5", "the one on line 4"},
      {"{\"version\": 1,\n \"version\": 1}", "2:2", "'version' is repeated"},
      {with_section("---\nversion: 1"), "3:1", "second document"},
      {"{version: 1, tools: {}},", "1", "second document"},
      {"  version: 1\ntools: {}\n", "2:1", "indent all top-level keys alike"},
      {"version: 1\ntools: &a {t: *a}\n", "2:15", "inside the value that it names"},
      {with_rule("{<<: a.test}"), "5:10", "merges only mappings"},
      {with_rule("\"a.test") + "    deny: b.test\n", "5:9", "add the closing quote"},
      {with_rule("a.test") + "\x04    deny: b.test\n", "6:1", "control character"},
      {with_rule("!include rules.yaml"), "5:9", "YAML tag"},
  });
}

TEST(LoaderMistakes, Typing) {
  expect_mistakes({
      {"", "1:1", "start with 'version: 1'"},
      {"# nothing yet\n", "1:1", "empty"},
      {"tools: {}\n", "1:1", "add 'version: 1'"},
      {"version: 1\n", "1:1", "no 'tools'"},
      {"version: 2\nnovelty: 1\n", "1:10", "only version 1"},
      {"version: 1\ntools:\n\tt:\n\t\tallow: a.test\n", "3:1", "indent with spaces"},
      {"version: 1\ntools:\n  t:\n    allow:\n\t- a.test\n", "5:1", "indent with spaces"},
      {"version: 1\ntools:\n\u00A0\u00A0t: {}\n", "3:1", "plain space"},
      {"version:\u00A01\ntools: {}\n", "1:9", "plain space"},
      {with_rule("GET\u00A0a.test"), "5:12", "plain space"},
      {with_rule("\u201CGET a.test\u201D"), "5:9", "straight quote"},
      {with_rule("a.test/caf\xE9"), "5:9", "UTF-8"},
      {with_rule("*.a.test"), "5:9", "put the value in quotes"},
      {with_rule("host: *"), "5", "put the value in quotes"},
      {with_rule("{host: a.test, paths: [*]}"), "5", "put the value in quotes"},
      {with_rule("{host: a.test, paths: \"re:/\\d\"}"), "5", "single quotes"},
      {with_rule("{host: a.test"), "5", "missing }"},
      {with_rule("{host:a.test}"), "5:10", "space after the colon"},
      {"{\n  // why\n  \"version\": 1\n}", "2:3", "start a comment with #"},
      {"// why\n{\n  \"version\": 1\n}", "1:1", "start a comment with #"},
      {"```yaml\n" + with_rule("a.test") + "```\n", "1:1", "Markdown code fence"},
      {with_rule("preset: \uFF47\uFF4F"), "5:17", "outside ASCII"},
      {"version: 1\ntools:\n  - t: {}\n", "3:3", "no - before it"},
      {"version: 1\ntools:\n  allow: [a.test]\n", "3:3", "under a tool's name"},
      {"version: 1\ntools:\n  t:\n    allow:\n      GET a.test\n      GET b.test\n", "5:7", "its own line"},
  });
}

TEST(LoaderMistakes, Rules) {
  const std::string credential = "credentials: {github: {source: {env: K}}}\n";
  expect_mistakes({
      {with_rule("{host: a.test, method: GET}"), "5:24", "did you mean 'methods'?"},
      {with_rule("{methods: GET}"), "5:9", "add 'host"},
      {with_rule("GET"), "5:9", "a method is not a host"},
      {with_rule("[get,POST a.test]"), "5:10", "in quotes"},
      {with_rule("GET /docs"), "5:9", "host is missing"},
      {with_rule("DELTE a.test", "deny"), "5:9", "did you mean 'DELETE'?"},
      {with_rule("ALL a.test", "deny"), "5:9", "leave the methods out"},
      {with_rule("a.test:0"), "5:9", "1 to 65535"},
      {with_rule("a*.test"), "5:9", "*.example.com"},
      {with_rule("ftp://a.test"), "5:9", "http, https, ws or wss"},
      {with_rule("https://a.test/x?y"), "5:9", "remove the ?"},
      {with_rule("a.test/x/../y"), "5:9", "not a path pattern"},
      {with_rule("{host: a.test, paths: 're:('}"), "5:31", "not a path pattern"},
      {with_rule("{host: a.test, paths: '/a, /b'}"), "5:31", "write a list"},
      {with_rule("{host: [a.test, b.test]}"), "5:16", "a rule for each"},
      {with_rule("{host: 'a.test:81', ports: 82}"), "5:29", "keep one"},
      {with_rule("{host: a.test/x, paths: /y}"), "5:26", "keep one"},
      {with_rule("{host: a.test, ports: 65536}"), "5:31", "1 to 65535"},
      {with_rule("{host: a.test, ports: '22,443'}"), "5:31", "write a list"},
      {with_rule("{host: a.test, methods: []}"), "5:33", "'methods' is empty"},
      {with_rule("{host: a.test, paths: []}", "deny"), "5:31", "'paths' is empty"},
      {with_rule("host: a.test\n        ports:\n        methods: GET"), "6:9", "'ports' is empty"},
      {with_rule("{host: a.test, addresses: 10.0.0.1/8}"), "5:35", "10.0.0.0/8"},
      {with_rule("{host: a.test, limits: {requests: 1/s}}", "deny"), "5:24", "no meaning in a deny rule"},
      {with_rule("preset: pypi", "deny"), "5:9", "no meaning in a deny rule"},
      {with_rule("{name: n, host: a.test}") + "    deny: {name: n, host: b.test}\n", "6:11", "line 5 has this name"},
      {with_rule("{host: a.test, credential: gihtub}") + credential, "5:36", "did you mean 'github'?"},
      {with_rule("{host: '*.a.test', credential: github}") + credential, "5:40", "add 'hosts'"},
      {with_rule("{host: 10.0.0.0/8, credential: github}") + credential, "5:40", "add 'hosts'"},
      {with_rule("pypi"), "5:9", "write 'preset: pypi'"},
      {with_rule("{preset: openai, host: a.test}"), "5:26", "no registry's"},
      {with_rule("preset: pipy"), "5:17", "pypi"},
      {with_rule("preset: npm"), "5:17", "add 'host'"},
      {with_rule("preset: apt"), "5:17", "add 'host'"},
      {with_rule("{preset: pypi, methods: PUT}"), "5:24", "cannot change a preset"},
      {with_rule("{host: a.test, limits: {requests: 60}}"), "5:43", "60/min"},
      {with_rule("{host: a.test, limits: {requests: 0/s}}"), "5:43", "deny rule"},
      {with_rule("{host: a.test, limits: {per: client}}"), "5:32", "add 'requests'"},
  });
}

TEST(LoaderMistakes, Sections) {
  expect_mistakes({
      {with_section("credential: {}"), "3:1", "did you mean 'credentials'?"},
      {"version: 1\ntools:\n  a: {match: {source: 10.0.0.0/8}}\n  b: {match: {source: 10.0.0.0/8}}\n", "4:14",
       "line 3"},
      {"version: 1\ntools: {a: {match: {}}}\n", "2:20", "'source'"},
      {"version: 1\ntools: {'a:b': {}}\n", "2:9", "letters"},
      {"version: 1\ntools: {a: {env: {A: }}}\n", "2:19", "empty one"},
      {with_section("server: {listen: '0.0.0.0:3128'}"), "3:18", "add 'from'"},
      {with_section("server: {listen: {address: '[::]:1', from: []}}"), "3:44", "'from' is empty"},
      {with_section("server: {listen: 3128}"), "3:18", "127.0.0.1:3128"},
      {with_section("server: {listen: ['127.0.0.1:1', 'localhost:1']}"), "3:34", "its own port"},
      {with_section("server: {listen: {address: '127.0.0.1:1', tool: codr}}"), "3:49", "did you mean 'coder'?"},
      {with_section("server: {workers: 0}"), "3:19", "from 1"},
      {with_section("server: {ca: {cert: a.pem}}"), "3:14", "add 'key"},
      {with_section("upstream: {timeouts: {idle: 30}}"), "3:29", "a number and a unit"},
      {with_section("upstream: {resolvers: dns.test}"), "3:23", "IP address"},
      {with_section("audit: {path: $HOME/a}"), "3:15", "not expanded"},
      {with_section("audit: {detail: body}"), "3:17", "bodies"},
      {with_section("audit: {max_body: 2MiB}"), "3:19", "1MiB or less"},
      {with_section("audit: {max_body: lots}"), "3:19", "not a size"},
      {with_section("audit: {max_size: 100}"), "3:19", "100MiB"},
      {with_section("audit: {max_size: 1MB, keep: 0}"), "3:30", "from 1"},
      {with_section("audit: {keep: 3}"), "3:9", "max_size"},
      {with_section("audit: {key: words}"), "3:14", "env"},
      {with_section("redaction: {requests: maks}"), "3:23", "did you mean 'mask'?"},
      {with_section("redaction: {detectors: credential}"), "3:24", "did you mean 'credentials'?"},
      {with_section("redaction: {patterns: {a: '('}}"), "3:27", "RE2"},
      {with_section("redaction: {patterns: {known_secret: abc}}"), "3:24", "another name"},
      {with_section("tests: {tool: x, request: GET a.test, expect: deny}"), "3:15", "coder"},
      {with_section("tests: {request: a.test, expect: deny}"), "3:18", "one method and a URL"},
      {with_section("tests: {request: GET a.test}"), "3:8", "add 'expect"},
      {with_credential("inject: {header: Host}"), "3:54", "cannot go in 'host'"},
      {with_credential("inject: {header: transfer-encoding}"), "3:54", "cannot go in"},
      {with_credential("inject: {header: Connection}"), "3:54", "cannot go in"},
      {with_credential("inject: {header: a, format: Bearer}"), "3:65", "{secret}"},
      {with_credential(R"(inject: {header: a, format: "{secret}\r\nb: c"})"), "3:65", "line break"},
      {with_credential("inject: {header: a, query: b}"), "3:45", "one place"},
      {with_credential("inject: {basic: 'a:b'}"), "3:53", "user alone"},
      {with_credential("plaintext: maybe"), "3:48", "true or false"},
  });
}

TEST(LoaderMistakes, UidsAndDns) {
  expect_mistakes({
      {"version: 1\ntools: {a: {match: {uid: root}}}\n", "2:26", "id -u"},
      {"version: 1\ntools:\n  a: {match: {uid: 1}}\n  b: {match: {uid: [2, 1]}}\n", "4:14", "its own user"},
      {with_section("server: {dns_range: 10.0.0.0/25}"), "3:21", "/8 to /24"},
      {with_section("server: {dns_range: 198.18.0.0/32}"), "3:21", "/8 to /24"},
      {with_section("server: {dns_range: 192.0.0.0/8}"), "3:21", "private"},
      {with_section("server: {dns_range: 'fd00::/16'}"), "3:21", "IPv4"},
      {with_section("server: {listen: {tool: coder, mode: dns, address: '127.0.0.1:53'}}"), "3:25", "transparent"},
  });
}

TEST(LoaderMistakes, BudgetsAndTheStore) {
  expect_mistakes({
      {with_rule("{host: a.test, limits: {upload: 1MB}}"), "5:41", "a size and a period"},
      {with_rule("{host: a.test, limits: {download: 0/h}}"), "5:43", "a size and a period"},
      {with_section("server: {store: 'http://a.test'}"), "3:17", "redis://"},
      {with_section("server: {store: 'redis://a.test/zero'}"), "3:17", "database"},
      {with_section("server: {store: 'redis://me:word@a.test'}"), "3:17", "cannot hold a password"},
      {with_section("server: {store: 'redis://me@a.test'}"), "3:17", "needs a password"},
  });
}

TEST(LoaderMistakes, StatedLimits) {
  const auto bomb = [](const std::string& leaf, int levels) {
    std::string text = "- &n0 " + leaf + "\n";
    for (int i = 1; i <= levels; ++i) {
      text += "- &n" + std::to_string(i) + " [" + repeat("*n" + std::to_string(i - 1) + ",", 10) + "]\n";
    }
    return text;
  };
  expect_mistakes({
      {std::string((16 << 20) + 1, '#'), "1:1", "16 MiB"},
      {bomb("x", 9), "8", "2,000,000 nodes"},
      {bomb(std::string(100'000, 'x'), 4), "4", "64 MiB"},
      {std::string(3'000'000, '['), "1:1", "2,000,000 nodes"},
      {repeat("[", 5000) + repeat("]", 5000), "1:65", "64 deep"},
      {"- &a " + repeat("[", 40) + repeat("]", 40) + "\n- " + repeat("[", 40) + "*a" + repeat("]", 40), "2", "64 deep"},
  });

  const std::string most = with_rule("&r [" + repeat("a.test,", 1000) + "]") + repeat("      - *r\n", 99);
  EXPECT_EQ(load(most).tools.at(0).allow.size(), 100'000U);
  expect_mistakes({{most + "      - b.test\n", "105:9", "100,000 rules"}});
}

TEST(LoaderMistakes, NeverShowAPastedSecret) {
  for (const std::string& secret : {"key_" + repeat("aB3", 12), repeat("x7k2", 8), "tok-" + repeat("q", 30) + "-z"}) {
    for (const std::string& text : {
             with_section("credentials: {c: " + secret + "}"),
             with_section("credentials: {c: {source: " + secret + "}}"),
             with_section("credentials: {c: {source: {" + secret + "}}}"),
             with_section("credentials: {c: {source: {env: " + secret + "}}}"),
             with_section("redaction: {values: [" + secret + "]}"),
             with_section(secret + ": 1"),
             with_section("server: {listen: " + secret + "}"),
             with_section("tests: {request: 'GET https://u:" + secret + "@a.test', expect: deny}"),
             with_credential("inject: Bearer " + secret),
             with_credential("inject: {header: 'Authorization: " + secret + "'}"),
             with_credential("inject: {header: a, format: " + secret + "}"),
             with_rule("{host: a.test, credential: " + secret + "}"),
             with_rule("https://u:" + secret + "@a.test"),
             with_rule("https://a.test/?key=" + secret),
             with_rule("a.test/" + secret + "/../x"),
             with_rule(secret + " a.test"),
             with_rule("*" + secret),
         }) {
      const std::string message = error_of(text);
      EXPECT_THAT(message, StartsWith("p.yaml:")) << text;
      EXPECT_THAT(message, Not(HasSubstr(secret.substr(4, 8))));
    }
  }
}

}  // namespace
}  // namespace penstock::policy::loading
