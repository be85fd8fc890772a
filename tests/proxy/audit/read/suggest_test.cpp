#include "proxy/audit/read/suggest.hpp"

#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policy/base/encoding.hpp"
#include "policy/decide/decision.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "proxy/audit/read/path_groups.hpp"
#include "tests/policy/loaded.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::reports {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Requests are written "METHOD URL".
class Suggestion : public ::testing::Test {
 protected:
  void record(std::string_view request, std::string_view rest = R"("decision":"would_deny","status":200)") {
    const std::string_view method = take_until(request, ' ');
    const policy::Url url = policy::must(policy::Url::parse(request));
    std::string path;
    append_json_string(path, url.path);
    log +=
        fmt::format(R"({{"event":"request","tool":"t","method":"{}","scheme":"{}","host":"{}","port":{},"path":{},{}}})"
                    "\n",
                    method, url.tls ? "https" : "http", url.authority.host.text(), url.authority.port, path, rest);
  }

  void learn(bool with_refused = false) {
    text = policy::must(suggest({.paths = {scratch.write("log", log)}}, {}, with_refused));
    suggested = policy::loaded(text);
  }

  bool allows(std::string_view request) const {
    const std::string_view method = take_until(request, ' ');
    const policy::Url url = policy::must(policy::Url::parse(request));
    return policy::decide(suggested.tools.at(0), {url.authority.host, url.authority.port, url.tls, method, url.path})
        .allowed();
  }

  void expect(const std::vector<std::string>& seen, const std::vector<std::string>& also,
              const std::vector<std::string>& never) {
    for (const std::string& request : seen) record(request);
    learn();
    for (const std::string& request : seen) EXPECT_TRUE(allows(request)) << request << '\n' << text;
    for (const std::string& request : also) EXPECT_TRUE(allows(request)) << request << '\n' << text;
    for (const std::string& request : never) EXPECT_FALSE(allows(request)) << request << '\n' << text;
  }

  testing::ScratchDirectory scratch;
  std::string log;
  std::string text;
  policy::Policy suggested;
};

TEST(PathGroups, TellsWhatVariesFromWhatNamesAThing) {
  const std::pair<const char*, const char*> cases[] = {
      {"/", "/"},
      {"/v1/users/42/", "/v1/users/*/"},
      {"/v1.0/oauth2/s3/base64", "/v1.0/oauth2/s3/base64"},
      {"/jobs/123e4567-e89b-12d3-a456-426614174000/log", "/jobs/*/log"},
      {"/blobs/sha256:9f86d081884c7d65", "/blobs/*"},
      {"/dl/v1.2.3/tool-1.2.3.tar.gz", "/dl/*/*.gz"},
      {"/pkg.v1.Greeter/Hello", "/pkg.v1.Greeter/Hello"},
      {"/key/********/x", "/key/*/x"},
      {"/long/aaa...[cut from 4000 bytes]", "/long/**"}};
  for (const auto& [path, glob] : cases) EXPECT_EQ(general_glob(path), glob);
  EXPECT_THAT(grouped({"/p/a/json", "/p/b/json", "/p/c/json", "/p/d/json", "/p/e/json", "/q"}),
              ElementsAre("/p/*/json", "/q"));
}

TEST(PathGroups, EveryGlobLoadsAndStillMatchesItsPaths) {
  const char* pieces[] = {"/", "/", "/", "a", "b", "c", "7", "1.2", ".tgz", "*", "%2f", "%", ";", "\\", "\xc3\xa9"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto is_matched = [](const Globs& globs, const std::string& path) {
    return std::ranges::any_of(globs, [&](const std::string& glob) {
      return policy::must(policy::PathPattern::parse(glob)).surely_matches(policy::PathReadings(path));
    });
  };
  for (std::size_t round = 0; round < 400; ++round) {
    std::vector<std::string> paths;
    Globs globs;
    while (paths.size() <= round % 20) {
      std::string path = "/";
      for (auto count = random() % 8; count > 0; --count) path += pieces[random() % std::size(pieces)];
      if (!policy::check_path(path)) continue;
      ASSERT_TRUE(is_matched({exact_glob(path)}, path)) << path << ' ' << exact_glob(path);
      globs.insert(general_glob(paths.emplace_back(path)));
    }
    globs = grouped(globs);
    for (const std::string& path : paths)
      ASSERT_TRUE(is_matched(globs, path)) << path << ::testing::PrintToString(globs);
  }
}

TEST_F(Suggestion, KeepsGitToItsRepositoriesAndFetching) {
  std::vector<std::string> seen;
  for (const char* name : {"a", "b", "c", "d", "e", "lib-1.2"}) {
    seen.push_back(fmt::format("GET github.com/acme/{}.git/info/refs", name));
    seen.push_back(fmt::format("POST github.com/acme/{}.git/git-upload-pack", name));
  }
  expect(seen, {}, {"GET github.com/acme/z.git/info/refs", "POST github.com/acme/a.git/git-receive-pack"});
  EXPECT_THAT(text, Not(HasSubstr("REVIEW")));
}

TEST_F(Suggestion, UsesPresetsAndKnowsMirrors) {
  expect({"GET pypi.org/simple/six/", "GET m.test:8443/npm/@a%2fb", "GET m.test:8443/npm/@a/b/-/b-1.0.0.tgz",
          "GET http://p.test/root/simple/six/"},
         {"GET files.pythonhosted.org/x.whl", "GET m.test:8443/npm/other", "GET http://p.test/root/simple/other/"},
         {"PUT m.test:8443/npm/other", "GET m.test:8443/admin", "GET m.test/npm/other", "GET p.test/root/simple/six/"});
  EXPECT_THAT(text, HasSubstr("- preset: npm\n        host: \"https://m.test:8443/npm\"\n"));
}

TEST_F(Suggestion, PrefersAnApisPresetToAnAgentsAndNeverOpensAllOfGitHub) {
  expect({"POST api.anthropic.com/v1/messages", "POST chatgpt.com/backend-api/codex/responses",
          "GET registry-1.docker.io/v2/library/debian/manifests/12", "GET huggingface.co/a/b/resolve/main/c.json",
          "GET api.github.com/repos/a/b"},
         {"GET auth.docker.io/token", "GET cdn-lfs.hf.co/d"},
         {"GET downloads.claude.ai/latest", "POST api.openai.com/v1/embeddings", "GET api.github.com/repos/c/d"});
  EXPECT_THAT(text, HasSubstr("# REVIEW: write access\n      - preset: anthropic\n"));
  EXPECT_THAT(text, HasSubstr("# REVIEW: write access\n      - preset: codex\n"));
}

TEST_F(Suggestion, MarksWritesAndDoesNotGroupThem) {
  expect({"POST a.test/a", "POST a.test/b", "POST a.test/c", "POST a.test/d", "POST a.test/e/7"}, {"POST a.test/e/8"},
         {"POST a.test/f", "GET a.test/a", "POST http://a.test/a"});
  EXPECT_THAT(text, HasSubstr("# REVIEW: write access\n      - host: a.test"));
}

TEST_F(Suggestion, CoversOddPathsAndStaysPrintable) {
  expect({"GET a.test/a%2fb", "GET a.test/b;c=1/d", "GET a.test//c", "GET a.test/*/\"'{}[],:&!|>",
          "GET a.test/\xe2\x80\xae/x", "GET a.test/d\\e", "PUT null/a**b", "GET [2001:4860::1]/12/a"},
         {}, {"PUT a.test/a"});
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    EXPECT_EQ(printable(line), line);
  }
}

TEST_F(Suggestion, StaysShortForManyPaths) {
  std::vector<std::string> seen;
  for (char a = 'a'; a <= 'z'; ++a) {
    for (char b = 'a'; b <= 'z'; ++b) seen.push_back(fmt::format("GET a.test/docs/{}/{}.html", a, b));
  }
  expect(seen, {}, {"GET a.test/admin"});
  EXPECT_LT(text.size(), 600U) << text;
}

TEST_F(Suggestion, NeverAllowsWhatADenyRuleRefused) {
  const char* by_rule = R"("decision":"deny","reason":"denied_by_rule")";
  for (const char* request : {"GET a.test/users/1", "GET pypi.org/simple/bad/", "GET b.test/"})
    record(request, by_rule);
  record("GET c.test/", R"("decision":"deny","reason":"host_not_allowed")");
  expect({"GET a.test/users/2", "GET pypi.org/simple/six/"}, {"GET a.test/users/3"}, {"GET c.test/"});
  learn(true);
  EXPECT_TRUE(allows("GET c.test/"));
  for (const char* request : {"GET a.test/users/1", "GET pypi.org/simple/bad/"}) EXPECT_FALSE(allows(request));
  EXPECT_THAT(text, Not(HasSubstr("b.test")));
}

TEST_F(Suggestion, SaysWhereABindingRuleIsLost) {
  record("POST a.test/r.git/git-receive-pack", R"("decision":"allow","operation":{"kind":"git"})");
  record("POST api.openai.com/v1/responses", R"("decision":"allow","decided_by":{"via":"token"})");
  record("POST b.test/", R"("decision":"allow","operation":{"kind":"forged"})");
  learn();
  EXPECT_THAT(text, HasSubstr("`git` for this host; keep it, since this rule lacks that check.\n      - host: a.test"));
  EXPECT_THAT(text, HasSubstr("`approval` for this host"));
  EXPECT_THAT(text, Not(HasSubstr("forged")));
}

TEST_F(Suggestion, ListsPrivateAddressesAndTunnelsButNoForgedName) {
  log =
      R"({"event":"tunnel","tool":"t","scheme":"tcp","host":"db.test","port":5432,"decision":"allow","address":"10.0.0.5"}
{"event":"tunnel","tool":"t\n  x","scheme":"tcp","host":"x.test","port":1,"decision":"allow"}
{"event":"tunnel","tool":"t","scheme":"tcp","host":"*","port":1,"decision":"allow"}
)";
  learn();
  ASSERT_EQ(suggested.tools.size(), 1U);
  ASSERT_EQ(suggested.tools[0].allow.size(), 1U);
  const policy::Rule& rule = suggested.tools[0].allow[0];
  EXPECT_EQ(rule.mode, policy::Mode::tcp);
  EXPECT_THAT(rule.ports, ElementsAre(5432));
  EXPECT_THAT(rule.addresses, ElementsAre(*Cidr::parse("10.0.0.5")));
  EXPECT_THAT(text, HasSubstr("left out 2 exchanges"));
}

}  // namespace
}  // namespace penstock::reports
