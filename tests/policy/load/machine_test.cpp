#include <filesystem>

#include <gmock/gmock.h>

#include "tests/policy/load/loading.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::policy::loading {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class LoaderOnAMachine : public ::testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& content) {
    fs::create_directories(fs::path(root.path(name)).parent_path());
    return root.write(name, content);
  }
  std::vector<Rule> rules_of(const std::string& rule) { return load(with_rule(rule), machine).tools.at(0).allow; }
  std::string npm_host() { return rules_of("preset: npm").at(0).host.to_string(); }
  std::string chosen(const std::optional<std::string>& flag = {}) { return must(load_chosen(flag, machine)).file; }

  penstock::testing::ScratchDirectory root;
  Machine machine{root.path(), {{"HOME", "/home/me"}, {"PATH", ".:/opt/node/bin"}}};
};

TEST_F(LoaderOnAMachine, SearchesForThePolicyInOrder) {
  const auto policy_at = [&](const std::string& name) { return write(name, with_rule("a.test")); };
  EXPECT_EQ(chosen(), "<built-in>");
  const std::string system = policy_at("etc/penstock/policy.yaml");
  EXPECT_EQ(chosen(), system);
  const std::string user = policy_at("home/me/.config/penstock/policy.yaml");
  machine.environment["XDG_CONFIG_HOME"] = ".";
  EXPECT_EQ(chosen(), user);
  const std::string xdg = policy_at("xdg/penstock/policy.yaml");
  machine.environment["XDG_CONFIG_HOME"] = "/xdg";
  EXPECT_EQ(chosen(), xdg);
  machine.environment["PENSTOCK_POLICY"] = user;
  EXPECT_EQ(chosen(), user);
  EXPECT_EQ(chosen(system), system);
}

TEST_F(LoaderOnAMachine, APolicyThatCannotBeReadIsNotReplacedByTheDefault) {
  fs::create_directories(root.path("etc/penstock"));
  fs::create_symlink("gone", root.path("etc/penstock/policy.yaml"));
  EXPECT_THAT(load_chosen({}, machine).error().message, HasSubstr("etc/penstock/policy.yaml"));
  machine.environment["PENSTOCK_POLICY"] = root.path("missing.yaml");
  EXPECT_THAT(load_chosen({}, machine).error().message, HasSubstr("missing.yaml"));
}

TEST_F(LoaderOnAMachine, ATildeIsTheHomeDirectory) {
  EXPECT_EQ(load(with_section("audit: {path: ~/a.jsonl}"), machine).audit.path, "/home/me/a.jsonl");
}

TEST_F(LoaderOnAMachine, TheDefaultPolicyOnlyReadsRegistries) {
  const auto allows = [&](const std::string& method, const std::string& url) {
    return ask(*must(load_chosen({}, machine)).find_tool("default"), method, *Url::parse(url)).allowed();
  };
  EXPECT_FALSE(allows("GET", "https://npm.test/left-pad"));
  write("etc/npmrc", "registry=https://npm.test/\n");
  write("etc/apt/sources.list", "deb http://apt.test/os stable main\n");

  for (const char* url :
       {"https://npm.test/@scope%2fpkg", "http://apt.test/os/dists/stable/InRelease", "https://pypi.org/simple/six/",
        "https://files.pythonhosted.org/packages/a/six.whl", "https://index.crates.io/se/rd/serde",
        "https://static.crates.io/crates/serde/1.0.0/download", "https://proxy.golang.org/a/@v/list",
        "https://storage.googleapis.com/proxy-golang-org-prod/a", "https://repo.maven.apache.org/maven2/a/b.pom"}) {
    EXPECT_TRUE(allows("GET", url)) << url;
    for (const char* method : {"POST", "PUT", "DELETE"}) EXPECT_FALSE(allows(method, url)) << method << ' ' << url;
  }
  EXPECT_TRUE(allows("POST", "https://npm.test/-/npm/v1/security/advisories/bulk"));
  EXPECT_FALSE(allows("GET", "https://storage.googleapis.com/someone-else/a"));
  EXPECT_FALSE(allows("GET", "http://apt.test/other/a"));
}

TEST_F(LoaderOnAMachine, APresetsCredentialSkipsItsStorageHosts) {
  const std::string text = with_rule("{preset: pypi, credential: c, limits: {requests: 5/s}}");
  const std::vector<Rule> rules = load(text + "credentials: {c: {source: {env: K}}}").tools.at(0).allow;
  ASSERT_THAT(summarise(rules), ElementsAre("GET pypi.org 443 *", "GET files.pythonhosted.org 443 *"));
  EXPECT_NE(rules[0].credential, nullptr);
  EXPECT_EQ(rules[1].credential, nullptr);
  EXPECT_EQ(rules[1].id, "t.allow[0]");
  EXPECT_EQ(rules[1].preset, "pypi");
  EXPECT_EQ(rules[1].limits.at(0).key, rules[0].limits.at(0).key);
}

TEST_F(LoaderOnAMachine, AMirrorReplacesThePresetsHosts) {
  EXPECT_THAT(summarise(rules_of("{preset: pypi, host: m.test}")), ElementsAre("GET m.test 443,80 *"));
  EXPECT_THAT(summarise(rules_of("{preset: go, host: m.test, ports: 81}")), ElementsAre("GET m.test 81 *"));
  EXPECT_THAT(summarise(rules_of("{preset: npm, host: 'https://m.test:81/r/'}")),
              ElementsAre("GET m.test 81 /r/**", HasSubstr("POST m.test 81 /r/-/npm/v1/security/advisories/bulk")));
}

TEST_F(LoaderOnAMachine, FindsNpmsRegistryInNpmsOrder) {
  write("etc/npmrc", "registry=https://usual.test\n");
  EXPECT_EQ(npm_host(), "usual.test");

  write("opt/node/bin/node", "");
  fs::create_symlink(write("opt/node/lib/npm/bin/npm-cli.js", ""), root.path("opt/node/bin/npm"));
  write("opt/node/lib/npm/npmrc", "registry=https://built-in.test\n");
  EXPECT_EQ(npm_host(), "built-in.test");
  write("opt/node/etc/npmrc", "registry = 'https://global.test/'\r\n");
  EXPECT_EQ(npm_host(), "global.test");
  write("opt/node/lib/npm/npmrc", "globalconfig=/elsewhere\n");
  write("elsewhere", "registry=https://moved.test ; why\n");
  EXPECT_EQ(npm_host(), "moved.test");

  write("home/me/.npmrc",
        "registry=https://me:pw@${WHO}.test/\n; registry=https://no.test\n@s:registry=https://no.test");
  machine.environment["WHO"] = "user";
  EXPECT_EQ(npm_host(), "user.test");
  machine.environment["NPM_CONFIG_REGISTRY"] = "https://variable.test";
  EXPECT_EQ(npm_host(), "variable.test");
}

TEST_F(LoaderOnAMachine, FindsAptsRepositoriesInBothFormats) {
  write("etc/apt/sources.list",
        "deb [arch=amd64 signed-by=/k] http://a.test/os stable main\n"
        "deb-src http://a.test/os/ stable main # the same\n"
        "# deb http://no.test/os stable main\n"
        "deb file:///srv/os stable main\n"
        "deb cdrom:[Disc 1]/ stable main\n");
  write("etc/apt/sources.list.d/b.sources",
        "Types: deb\n# URIs: http://no.test\nuris: https://me:pw@b.test:8443/\n https://c.test/$(ARCH)\n\n\n"
        "URIs: http://no.test\nEnabled: no\n\n"
        "URIs: mirror+file:///etc/apt/mirrors\n");
  write("etc/apt/mirrors", "# nearest first\nhttps://d.test/os\tpriority:1\n");
  write("etc/apt/sources.list.d/c.list.save", "deb http://no.test/os stable main\n");
  EXPECT_THAT(summarise(rules_of("preset: apt")), ElementsAre("GET a.test 443,80 /os/**", "GET b.test 8443 *",
                                                              "GET c.test 443 /*/**", "GET d.test 443 /os/**"));
}

}  // namespace
}  // namespace penstock::policy::loading
