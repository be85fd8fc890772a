#include "policy/diff/diff.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

using Kind = Change::Kind;

/// `text` is the keys of a tool, and then any further sections.
Policy with(const std::string& text) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  return loaded("version: 1\ncredentials: {key: {source: {env: KEY}}}\ntools: {t: {" + text.substr(0, end) + "}}" +
                text.substr(end));
}

std::vector<Kind> widenings(const std::string& before, const std::string& after) {
  std::vector<Kind> kinds;
  for (const Change& change : compare(with(before), with(after), WallTime())) {
    if (change.widens()) kinds.push_back(change.kind);
  }
  return kinds;
}

struct Case {
  std::string narrow;
  std::string wide;
  Kind kind;
  bool undoing_is_clear = true;
};

TEST(Diff, NamesEachKindOfWideningAndClearsItsUndoing) {
  const std::vector<Case> cases{
      {"allow: GET a.test", "allow: a.test", Kind::allowed},
      {"allow: a.test/v1/**", "allow: ['a.test/v1/**', {host: a.test, paths: 're:/v[23]/x'}]", Kind::allowed},
      {"allow: a.test, deny: DELETE a.test/x/**", "allow: a.test", Kind::allowed},
      {"allow: a.test", "allow: a.test, enforce: false", Kind::allowed},
      {"allow: {host: a.test, when: {days: mon}}", "allow: {host: a.test, when: {days: mon-tue}}", Kind::allowed},
      {"allow: a.test\nceiling: {allow: GET a.test}", "allow: a.test\nceiling: {allow: a.test}", Kind::allowed},
      {"allow: a.test\nceiling: {allow: a.test}", "allow: a.test", Kind::allowed},
      {"allow: a.test", "allow: {host: a.test, credential: key}", Kind::credentialed, false},
      {"allow: a.test, limits: {requests: 5/min}", "allow: a.test, limits: {requests: 5/s}", Kind::unlimited},
      {"allow: a.test, limits: {upload: 1MB/h}", "allow: a.test, limits: {upload: 1MB/h, per: client}",
       Kind::unlimited},
      {"allow: {host: '*.a.test', limits: {requests: 5/s}}",
       "allow: [{host: x.a.test, limits: {requests: 5/s}}, {host: '*.a.test', limits: {requests: 5/s}}]",
       Kind::unlimited},
      {"allow: a.test\nceiling: {limits: {concurrent: 1}}", "allow: a.test", Kind::unlimited},
      {"allow: {host: a.test, approval: true}", "allow: a.test", Kind::loosened},
      {"allow: a.test", "allow: {host: a.test, addresses: 10.0.0.0/8}", Kind::loosened},
      {"allow: a.test:443", "allow: {host: a.test:443, mode: passthrough}", Kind::loosened},
      {"allow: a.test", "allow: a.test\nredaction: {requests: log}", Kind::loosened},
      {"allow: a.test, deny: 8.8.0.0/16", "allow: a.test", Kind::loosened},
      {"ask: true, deny: a.test", "ask: true", Kind::loosened},
      {"allow: {host: a.test, audit: {detail: bodies}}", "allow: a.test", Kind::loosened},
      {"allow: a.test", "allow: a.test, env: {A: b}", Kind::unsure, false},
      {"allow: {host: a.test, mcp: {tools: get_a}}", "allow: {host: a.test, mcp: {tools: get_*}}", Kind::unsure},
      {"allow: [{host: a.test, git: {repos: a/main}}, {host: a.test, git: {repos: a/*, push: x}}]",
       "allow: {host: a.test, git: {repos: a/*, push: x}}", Kind::allowed, false},
      {"allow: a.test, grant_only: true", "allow: a.test", Kind::loosened},
      {"allow: a.test", "allow: a.test, ask: true", Kind::loosened},
      {"allow: a.test, freeze_after: {refusals: 5/min}", "allow: a.test", Kind::loosened},
      {"allow: {host: a.test, mcp: {tools: a}}", "allow: a.test", Kind::unsure},
      {"allow: {host: a.test, git: {repos: a/b, push: x}}", "allow: {host: a.test, git: {repos: a/b, push: '*'}}",
       Kind::unsure},
      {"allow: {preset: anthropic}", "allow: {preset: anthropic, model: {server_tools: '*'}}", Kind::unsure},
      {"allow: a.test, match: {uid: 1}", "allow: a.test, match: {uid: [1, 2]}", Kind::unsure, false},
      {"allow: a.test", "allow: a.test\nupstream: {resolvers: 8.8.8.8}", Kind::unsure, false},
  };
  for (const auto& [narrow, wide, kind, undoing_is_clear] : cases) {
    EXPECT_THAT(widenings(narrow, wide), ::testing::Contains(kind)) << wide;
    if (!undoing_is_clear) continue;
    EXPECT_THAT(widenings(wide, narrow), ::testing::IsEmpty()) << narrow;
  }
}

TEST(Diff, ClearsWhatOnlyLooksWider) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"allow: [a.test, b.test]", "allow: [b.test, {host: A.test, name: first}]\nserver: {workers: 3}"},
      {"allow: GET a.test\nceiling: {allow: GET a.test}", "allow: [a.test, b.test]\nceiling: {allow: GET a.test}"},
      {"allow: {preset: pypi}", "allow: {preset: pypi}\nceiling: {allow: {preset: pypi}}"},
      {"allow: a.test, limits: {requests: 600/min}", "allow: a.test, limits: {requests: 5/s}"},
      {"allow: a.test/repos/*/issues/**", "allow: a.test/repos/acme/issues/**"},
      {"allow: {host: a.test, approval: true}", "allow: {host: a.test/x, methods: PUT, approval: true}"},
      {"allow: a.test, match: {uid: 1}", "allow: a.test, match: [{uid: [1]}]"},
      {"allow: a.test, deny: DELETE a.test", "allow: a.test\nceiling: {deny: DELETE *}"},
      {"allow: a.test/a/**, deny: a.test/b/**", "allow: a.test/a/**"},
      {"allow: [{preset: pypi}, {preset: claude-code}, {preset: github-read}]",
       "allow: [{preset: claude-code}, {preset: github-read}]"},
  };
  for (const auto& [before, after] : cases) EXPECT_THAT(widenings(before, after), ::testing::IsEmpty()) << after;
}

}  // namespace
}  // namespace penstock::policy
