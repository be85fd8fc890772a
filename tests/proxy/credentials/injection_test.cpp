#include "proxy/credentials/injection.hpp"

#include <vector>

#include <gtest/gtest.h>

#include "proxy/credentials/query.hpp"

namespace penstock::credentials {
namespace {

using Kind = policy::Injection::Kind;
using enum Injection::Place;

TEST(Injection, IsReadyToSet) {
  struct Case {
    policy::Injection how;
    std::string secret;
    Injection::Place place;
    std::string name, value, encoded;
  };
  const std::vector<Case> cases = {
      {{}, "abc", header, "Authorization", "Bearer abc"},
      {{Kind::header, "x-api-key"}, "abc", header, "x-api-key", "abc"},
      {{Kind::header, "X", "a {secret}, {b} {secret}."}, "{secret}!", header, "X", "a {secret}!, {b} {secret}!."},
      {{Kind::basic, "me"}, "abc", header, "Authorization", "Basic bWU6YWJj", "bWU6YWJj"},
      {{Kind::query, "key"}, "abc", query, "key", "abc"},
      {{Kind::query, "key"}, "a+b/c &", query, "key", "a%2Bb%2Fc%20%26", "a%2Bb%2Fc%20%26"},
  };
  for (const Case& c : cases) {
    const auto injection = make_injection(c.how, Secret(c.secret));
    ASSERT_TRUE(injection) << c.value;
    EXPECT_EQ(injection->place, c.place);
    EXPECT_EQ(injection->name, c.name);
    EXPECT_EQ(injection->value.reveal(), c.value);
    EXPECT_EQ(injection->encoded ? injection->encoded->reveal() : "", c.encoded);
  }
}

TEST(Injection, RefusesControlBytes) {
  for (const Kind kind : {Kind::bearer, Kind::header, Kind::basic, Kind::query}) {
    for (const char control : {'\0', '\t', '\r', '\n', '\x7F'}) {
      EXPECT_FALSE(make_injection({kind, "name"}, Secret(std::string{'a', control, 'b'})));
    }
  }
}

TEST(Query, ReplacesOnlyTheNamedParameter) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/p", "/p?key=S"},
      {"/p?", "/p?key=S"},
      {"/p?a=1&", "/p?a=1&key=S"},
      {"/@a%2fb?x=%2f+%zz&&y&z=a?b", "/@a%2fb?x=%2f+%zz&&y&z=a?b&key=S"},
      {"/p?key=theirs", "/p?key=S"},
      {"/p?key&a=1&key=&b=2&key=x=y", "/p?a=1&b=2&key=S"},
      {"/p?%6bey=1&%6B%65%79=2&a=3", "/p?a=3&key=S"},
      {"/key=1?keys=1&monkey=2&a=key&Key=3&%256bey=4", "/key=1?keys=1&monkey=2&a=key&Key=3&%256bey=4&key=S"},
  };
  for (const auto& [target, expected] : cases) EXPECT_EQ(with_query_parameter(target, "key", "S"), expected);
  EXPECT_EQ(with_query_parameter("/?a+b=1&a%20b=2&a%2Bb=3", "a b", "S"), "/?a%2Bb=3&a%20b=S");
}

}  // namespace
}  // namespace penstock::credentials
