#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policy/decide/binding.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/lint/warnings.hpp"
#include "policy/protocols/git/request.hpp"
#include "tests/policy/loaded.hpp"
#include "tests/support/bound_rules.hpp"

namespace penstock::protocols {
namespace {

using namespace std::string_literals;
using Service = policy::GitEndpoint::Service;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string packet(const std::string& text) { return fmt::format("{:04x}", text.size() + 4) + text; }

std::string command(const std::string& ref, char new_digit = '2', std::size_t size = 40) {
  return std::string(size, '1') + ' ' + std::string(size, new_digit) + ' ' + ref;
}

std::string certificate(const std::vector<std::string>& lines) {
  std::string body = packet("push-cert\0report-status"s) + packet("certificate version 0.1\n");
  for (const std::string& line : lines) body += packet(line + '\n');
  return body + packet("push-cert-end\n") + "0000";
}

Result<Push> parse(const std::string& body) {
  PushParser parser;
  if (Status sound = parser.parse(body, true); !sound) return sound.error();
  return parser.push();
}

std::string text_with(const std::string& rules) { return "version: 1\ntools: {default: {allow: [" + rules + "]}}"; }

/// "ok", or why not.
std::string verdict(const std::string& rules, const std::string& method, const std::string& path,
                    std::optional<Push> push = std::nullopt) {
  const policy::Policy policy = policy::loaded(text_with(rules));
  const Host host = policy::must(Host::parse_typed("git.test"));
  const policy::Query query{host, 443, true, method, path};
  if (const policy::Decision decision = decide(policy.tools[0], query); !decision.allowed()) {
    return decision.refusal->message;
  }
  const policy::Bindings bindings = bindings_for(policy.tools[0], query);
  if (testing::bound_rules(bindings, "git").empty()) return "ok";
  const Status judged =
      judge_git(testing::bound_rules(bindings, "git"), {.endpoint = git_endpoint_of(query), .push = std::move(push)});
  return judged ? "ok" : judged.error().message;
}

bool may_push(const std::string& rules, const std::string& repository, const std::string& ref, bool deletes = false) {
  return verdict(rules, "POST", '/' + repository + "/git-receive-pack", Push{{{ref, deletes}}}) == "ok";
}

std::string rule(const std::string& git) { return "{host: git.test, git: {" + git + "}},"; }

std::vector<std::string> warnings(const std::string& rules) {
  const std::string credentials = "\ncredentials: {key: {source: {env: KEY}}}";
  std::vector<std::string> messages;
  for (const auto& each : find_warnings(policy::loaded(text_with(rules) + credentials)))
    messages.push_back(each.message);
  return messages;
}

TEST(PushParser, ReadsCommandsAndStopsBeforeThePack) {
  PushParser parser;
  const std::string body =
      packet("shallow " + std::string(64, 'a') + '\n') +
      packet(command("refs/heads/a", '2', 64) + "\0 report-status-v2 side-band-64k push-options"s) +
      packet(command("refs/tags/b", '0', 64) + '\n') + "0000" + packet("ci.skip") + "0000";
  ASSERT_TRUE(parser.parse(std::string_view(body).substr(0, body.size() - 1), false));
  EXPECT_FALSE(parser.is_done());
  ASSERT_TRUE(parser.parse(body + "PACK", false));
  EXPECT_TRUE(parser.is_done());
  EXPECT_EQ(parser.push(), (Push{{{"refs/heads/a", false}, {"refs/tags/b", true}}, {"ci.skip"}, true, true}));
}

TEST(PushParser, AProbeMustEndThere) {
  EXPECT_EQ(policy::must(parse("0000")), Push());
  EXPECT_FALSE(parse("0000" + packet(command("refs/heads/main")) + "0000"));
  EXPECT_FALSE(parse("0000x"));
}

TEST(PushParser, ReadsTheCommandsOfACertificateAndNoneElsewhereInIt) {
  const std::string begin = "-----BEGIN PGP SIGNATURE-----";
  const std::string main = command("refs/heads/main");
  EXPECT_THAT(policy::must(parse(certificate({"nonce 1", "", main, begin, "", "AAAA"}))).updates,
              ElementsAre(RefUpdate{"refs/heads/main"}));
  EXPECT_FALSE(parse(certificate({"", command("refs/heads/a"), begin, main, begin})));
  EXPECT_FALSE(parse(certificate({"nonce 1\n\n" + main, "", command("refs/heads/a"), begin})));
  EXPECT_FALSE(parse(certificate({main, "", command("refs/heads/a"), begin})));
  EXPECT_FALSE(parse(packet(command("refs/heads/a")) + certificate({"", main, begin})));
}

TEST(PushParser, RefusesWhatGitWouldNotSend) {
  for (const char* ref : {"main", "refs/heads/a/../main", "refs/heads/a b", "refs/heads/a\nb", "refs/heads//a",
                          "refs/heads/a.lock", "refs/heads/a\\b", "refs/heads/"}) {
    EXPECT_FALSE(parse(packet(command(ref)) + "0000")) << ref;
  }
  const std::string first = packet(command("refs/heads/a"));
  for (const std::string& body : {""s, first, first + "0001", first + "0004", first + "00zz", first + "ffff",
                                  first + packet(command("refs/heads/b") + "\0push-options"s) + "0000"}) {
    EXPECT_FALSE(parse(body)) << body;
  }
}

TEST(PushParser, BoundsTheOptions) {
  std::string body = packet(command("refs/heads/a") + "\0push-options"s) + "0000";
  for (int i = 0; i < 256; ++i) body += packet("x");
  EXPECT_TRUE(parse(body + "0000"));
  EXPECT_FALSE(parse(body + packet("x") + "0000"));
}

TEST(PushReport, RejectsEachRef) {
  Push push{{{"refs/heads/main"}}};
  const std::vector<std::string> reasons{"no"};
  const std::string report = "000eunpack ok\n001ang refs/heads/main no\n0000";
  EXPECT_EQ(report_rejection(push, reasons, "why"), report);
  push.has_side_band = true;
  EXPECT_EQ(report_rejection(push, reasons, "why"), packet("\2why\n") + packet('\1' + report) + "0000");
}

TEST(LfsBatch, HasOneKnownOperation) {
  EXPECT_EQ(policy::must(read_lfs_batch(R"({"operation":"download"})")), Service::lfs_read);
  EXPECT_EQ(policy::must(read_lfs_batch(R"({"operation":"upload"})")), Service::lfs_upload);
  for (const char* body : {R"({"operation":"download","Operation":"upload"})", R"({"operation":"x"})", "{}", "[", ""}) {
    EXPECT_FALSE(read_lfs_batch(body)) << body;
  }
}

TEST(GitRules, MatchOnlyTheEndpointsOfTheirRepositories) {
  const std::string rules = rule("repos: [Acme/App.git, 'tools/*']");
  for (const char* path : {"/acme/app/info/refs", "/ACME/app.git/info/refs", "/tools/x.git/info/lfs/locks"}) {
    EXPECT_EQ(verdict(rules, "GET", path), "ok") << path;
  }
  for (const char* path : {"/acme/app", "/acme/app/settings", "/acme/app2/info/refs", "/tools/x/y/info/refs",
                           "/acme%2Fapp/info/refs", "/acme/app.git/HEAD"}) {
    EXPECT_THAT(verdict(rules, "GET", path), HasSubstr("has this path")) << path;
  }
  EXPECT_THAT(verdict(rules, "GET", "/a/b.git/info/refs"), HasSubstr(R"({host: "git.test", git: {repos: ["a/b"]}})"));
  EXPECT_THAT(verdict(rules, "POST", "/acme/app/git-receive-pack"), HasSubstr("fetch only"));
}

TEST(GitRules, ListBranchesAndRefs) {
  const std::string rules = rule("repos: a/b, push: [agent/*, 'x*y*y', refs/tags/v*]");
  for (const char* ref : {"refs/heads/agent/a/b", "refs/heads/xyy", "refs/tags/v1"}) {
    EXPECT_TRUE(may_push(rules, "a/b", ref)) << ref;
    EXPECT_FALSE(may_push(rules, "a/b", ref, true)) << ref;
  }
  for (const char* ref : {"refs/heads/agent", "refs/heads/Agent/a", "refs/heads/xy", "refs/tags/agent/a"}) {
    EXPECT_FALSE(may_push(rules, "a/b", ref)) << ref;
  }
  EXPECT_TRUE(may_push(rule("repos: a/b, push: x, delete: true"), "a/b", "refs/heads/x", true));
  EXPECT_FALSE(may_push(rule("repos: a/b, push: x, delete: true"), "a/b", "refs/heads/y", true));
}

TEST(GitRules, TheMostSpecificDecideAndAllOfThoseMustPermit) {
  const std::string rules = rule("repos: 'a/**'") + rule("repos: 'a/*', push: '*'") + rule("repos: a/b, push: x") +
                            rule("repos: '*/c', push: y") + rule("repos: a/d, push: [x, y]") +
                            rule("repos: a/d, push: [y, z]");
  EXPECT_TRUE(may_push(rules, "a/other", "refs/heads/main"));
  EXPECT_FALSE(may_push(rules, "a/group/other", "refs/heads/main"));
  EXPECT_TRUE(may_push(rules, "a/b", "refs/heads/x"));
  EXPECT_FALSE(may_push(rules, "a/b", "refs/heads/main"));
  EXPECT_FALSE(may_push(rules, "a/c", "refs/heads/main"));
  EXPECT_TRUE(may_push(rules, "a/d", "refs/heads/y"));
  EXPECT_FALSE(may_push(rules, "a/d", "refs/heads/x"));
}

TEST(GitRules, ABroaderRuleLetsNoWriteThrough) {
  const std::string rules = "git.test, " + rule("repos: 'a/*', push: '*'") + rule("repos: a/b");
  for (const char* name : {"c/d", "a/B.GIT", "a/%62", "a/%2562", "a/b.git.git", "a/b/.git", "a/b.", "a/b%20", "a//b",
                           "a/b;x", "a%2fb", "a/b/info/lfs"}) {
    EXPECT_FALSE(may_push(rules, name, "refs/heads/main")) << name;
  }
  for (const char* path : {"/a/x/git-receive-pack/", "/a/x/Git-Receive-Pack", "/a/x/git-receive-pack.json",
                           "/a/x/git-receive-pack/git-upload-pack", "/a/x/info/refs", "/c/d/info/lfs/locks"}) {
    EXPECT_NE(verdict(rules, "POST", path), "ok") << path;
  }
  for (const char* path : {"/a/x.git/refs/heads/main", "/a/x/objects/ab/cd", "/c/d.git/info/lfs/objects/ab/1"}) {
    EXPECT_NE(verdict(rules, "PUT", path), "ok") << path;
  }
  EXPECT_EQ(verdict(rules, "POST", "/c/d.git/git-upload-pack"), "ok");
  EXPECT_EQ(verdict(rules, "GET", "/c/d/blob/main/git-receive-pack.txt"), "ok");
  EXPECT_EQ(verdict(rules, "POST", "/c/d/issues"), "ok");
}

TEST(GitRules, AnOddSpellingOfAPushIsStillAWrite) {
  const std::string rules = "git.test, " + rule("repos: a/b");
  for (const char* tail : {"git-receive-pac%E2%84%AA", "git-rece%c4%b0ve-pack", "git-receive-pac%u006b",
                           "git-receive-pac%25E2%2584%25AA", "info/lf%C5%BF/objects/batch"}) {
    EXPECT_THAT(verdict(rules, "POST", "/a/b.git/"s + tail), HasSubstr("could write")) << tail;
  }
}

TEST(GitRules, AWildcardDoesNotTakeTheForgesApiForARepository) {
  const std::string rules = rule("repos: '**', push: agent/*");
  EXPECT_EQ(verdict(rules, "POST", "/a/api/c/git-upload-pack"), "ok");
  EXPECT_NE(verdict(rules, "POST", "/api/v1/repos/a/b/contents/git-upload-pack"), "ok");
  EXPECT_NE(verdict(rules, "POST", "/a/b/-/create/main/git-upload-pack"), "ok");
  EXPECT_NE(verdict(rules, "PUT", "/api/v3/repos/a/b/contents/info/lfs/objects/x"), "ok");
}

TEST(GitRules, AMethodOverrideMakesARequestUnclear) {
  const std::string_view overrides[] = {"POST"};
  EXPECT_EQ(policy::git_endpoint_of("GET", "/a/git-receive-pack", overrides, false).service, Service::unclear_write);
}

TEST(GitRules, MistakesAreLoadErrors) {
  const std::pair<std::string, std::string> cases[] = {
      {rule("push: x"), "repos"},
      {rule("repos: 'https://git.test/a/b'"), "not a repository"},
      {rule("repos: a/b, push: true"), "lists branches"},
      {rule("repos: a/b, push: 'a..b'"), "no branch"},
      {rule("repos: a/b, delete: true"), "under 'push'"},
      {"{host: git.test, methods: GET, git: {repos: a/b}}", "cannot go with 'git'"},
      {"{host: git.test/a, git: {repos: a/b}}", "move it to 'repos'"},
      {"{host: git.test, mode: passthrough, git: {repos: a/b}}", "cannot be enforced"},
      {"{host: '*.test', git: {repos: a/b}}, {host: git.test, mode: passthrough}", "cannot be enforced"},
  };
  for (const auto& [rules, advice] : cases) {
    const auto loaded = policy::load_text(text_with(rules), "policy.yaml", policy::Machine{});
    ASSERT_FALSE(loaded) << rules;
    EXPECT_THAT(loaded.error().message, HasSubstr(advice));
  }
}

TEST(GitRules, CheckWarnsOfWaysRoundThem) {
  const std::string git = "{host: git.test, git: {repos: a/b}, credential: key},";
  for (const char* opener : {"api.git.test", "git.test", "POST api.git.test/graphql", "PUT git.test/api/v1/**",
                             "{host: api.git.test, mode: passthrough}"}) {
    EXPECT_THAT(warnings(git + opener), ElementsAre(HasSubstr("opens the forge's write API"))) << opener;
  }
  for (const char* harmless : {"GET api.git.test", "POST api.git.test/repos/a/b/pulls", "GET git.test"}) {
    EXPECT_THAT(warnings(git + harmless), IsEmpty()) << harmless;
  }
  EXPECT_THAT(warnings("GET git.test, " + git), ElementsAre(HasSubstr("cannot add its credential")));
}

}  // namespace
}  // namespace penstock::protocols
