#include <string>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy/rules/paths/path_readings.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

using ::testing::HasSubstr;
using Pairs = std::vector<std::pair<std::string, std::string>>;

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

TEST(HostPattern, IsCanonical) {
  for (const auto& [typed, canonical] : Pairs{{"API.Test.", "api.test"},
                                              {"*.Bücher.test", "*.xn--bcher-kva.test"},
                                              {"[FD00::0:1]", "fd00::1"},
                                              {"10.0.0.0/8", "10.0.0.0/8"},
                                              {"*", "*"}}) {
    EXPECT_EQ(must(HostPattern::parse(typed)).to_string(), canonical);
  }
}

TEST(HostPattern, NamesTheFix) {
  for (const auto& [typed, fix] : Pairs{{"https://a.test", "without a scheme"},
                                        {"a.test/x", "`paths`"},
                                        {"a.test:443", "`ports`"},
                                        {".a.test", "\"*.a.test\""},
                                        {"a*.test", "first label"},
                                        {"*.*.test", "first label"},
                                        {"*.10.0.0.1", "CIDR"}}) {
    EXPECT_THAT(error_of(HostPattern::parse(typed)), HasSubstr(fix));
  }
  for (const char* typed : {"", "*.", "a b", "0x7f.1", "2130706433", "10.0.0.0/33"}) {
    EXPECT_FALSE(HostPattern::parse(typed)) << typed;
  }
}

TEST(MethodSet, RefusesWhatWouldMatchNothing) {
  EXPECT_FALSE(MethodSet::parse({}));
  for (const char* method : {"", "*", "any", "GET POST", "CONNECT"}) {
    EXPECT_FALSE(MethodSet::parse({method})) << method;
  }
  EXPECT_THAT(must(MethodSet::parse({"get", "GET", "Post"})).names(), ::testing::ElementsAre("GET", "POST"));
}

TEST(PathPattern, AnAllowNeedsEveryReadingAndADenyAny) {
  enum Matches { never, only_as_deny, always };
  const std::vector<std::tuple<std::string, std::string, Matches>> cases{
      {"/a", "/a", always},
      {"/a", "/a/", never},
      {"/a", "/ab", never},
      {"/a", "/A", only_as_deny},
      {"/a", "/%61", always},
      {"/a", "/%41", only_as_deny},
      {"/a", "//a", only_as_deny},
      {"/a", "/a;x=1", only_as_deny},
      {"/a", "/;x/a", only_as_deny},
      {"/a/b", "/a%2Fb", only_as_deny},
      {"/a/b", "/a%252Fb", never},
      {"/a/b", "/a\\b", only_as_deny},
      {"/a/b", "/a%5c/b", only_as_deny},
      {"/a/c", "/a;x%2fb/c", only_as_deny},
      {"/a/b/c", "/a;x%2fb/c", only_as_deny},
      {"/*.key", "/a%3Bx.key;y", only_as_deny},
      {"/a/*", "/a/b", always},
      {"/a/*", "/a/b/c", never},
      {"/a/*", "/a/b%2fc", only_as_deny},
      {"/a/*", "/a/b;v=1", always},
      {"/*-*.tgz", "/a-b-1.tgz.tgz", always},
      {"/a/**", "/a", always},
      {"/a/**", "/a/", always},
      {"/a/**", "/a//b%2Fc;d", always},
      {"/a/**", "/ab", never},
      {"/**", "/", always},
      {"/**/x/*/y", "/x/x/x/b/y", always},
      {"/**/x/**/y", "/a/x/b/c", never},
      {"/@*%2f*", "/@scope%2Fpkg", always},
      {"/a b/é", "/a%20b/%c3%a9", always},
      {"/a%2A", "/a*", always},
      {"/a%2A", "/ab", never},
      {"/a%01", "/ab", never},
      {"re:/v[0-9]+", "/v%312", always},
      {"re:/v[0-9]+", "/v1/x", never},
      {"re:/v[0-9]+", "/V1", only_as_deny},
      {"re:/a/[^/]+", "/a/b%2fc", only_as_deny},
      {"re:/a/.*", "/a/%ff%0a", always},
      {"re:/a%20b", "/a%20b", only_as_deny},
  };
  for (const auto& [text, written, expected] : cases) {
    const PathPattern pattern = must(PathPattern::parse(text));
    const PathReadings path(written);
    EXPECT_EQ(pattern.surely_matches(path), expected == always) << text << " on " << written;
    EXPECT_EQ(pattern.possibly_matches(path), expected != never) << text << " on " << written;
  }
}

TEST(PathPattern, NamesTheFix) {
  for (const auto& [typed, fix] : Pairs{{"a/b", "start it with '/'"},
                                        {"/a?b=1", "query"},
                                        {"/a/../b", "'..'"},
                                        {"/a**", "whole segment"},
                                        {"re:", "missing"},
                                        {"re:/a(", "RE2"}}) {
    EXPECT_THAT(error_of(PathPattern::parse(typed)), HasSubstr(fix));
  }
}

TEST(Url, ReadsWhatPeoplePaste) {
  for (const auto& [typed, canonical] : Pairs{{"a.test", "https://a.test/"},
                                              {"a.test:80", "http://a.test/"},
                                              {"HTTP://A.test:8080/B%2f?q=/#f", "http://a.test:8080/B%2f"},
                                              {"https://a.test?q", "https://a.test/"},
                                              {"a.test/to/http://b.test", "https://a.test/to/http://b.test"},
                                              {"https://[FD00::1]:443/", "https://[fd00::1]/"},
                                              {"https://bücher.test", "https://xn--bcher-kva.test/"}}) {
    EXPECT_EQ(must(Url::parse(typed)).to_string(), canonical);
  }
  for (const char* typed : {"", "/a", "ftp://a.test", "https://u:p@a.test", "a.test:0", "a.test:65536", "fd00::1",
                            "https://a%2e.test", "https://0x7f.1/"}) {
    EXPECT_FALSE(Url::parse(typed)) << typed;
  }
}

}  // namespace
}  // namespace penstock::policy
