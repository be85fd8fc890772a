#include <gmock/gmock.h>

#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/refusal.hpp"
#include "proxy/pipeline/request_fields.hpp"

namespace penstock::pipeline {
namespace {

using ::testing::ElementsAre;

Host host(std::string_view name) { return *Host::parse(name); }

std::string outcome(const std::optional<Route>& route, std::string host_field, std::string url_authority = "") {
  http::RequestHead request;
  request.method = "GET";
  request.host = std::move(host_field);
  request.authority = std::move(url_authority);
  if (!request.authority.empty()) request.scheme = "http";
  const Result<Destination> destination = destination_of(request, route);
  return destination ? destination->authority.to_string() : std::string(code_of(destination.error().reason));
}

TEST(Destination, EveryNameMustAgree) {
  const Route tunnel{.host = host("a.test"), .port = 8080};
  EXPECT_EQ(outcome(tunnel, "A.test."), "a.test:8080");
  EXPECT_EQ(outcome(tunnel, "a.test:8080"), "a.test:8080");
  EXPECT_EQ(outcome(tunnel, ""), "a.test:8080");
  EXPECT_EQ(outcome(tunnel, "b.test"), "host_mismatch");
  EXPECT_EQ(outcome(tunnel, "a.test:81"), "host_mismatch");
  EXPECT_EQ(outcome(tunnel, "a.test", "b.test"), "host_mismatch");
  EXPECT_EQ(outcome(tunnel, "a.test@b.test"), "bad_request");
  EXPECT_EQ(outcome(Route{.host = host("a.test"), .server_name = host("b.test")}, "a.test"), "host_mismatch");
  EXPECT_EQ(outcome(Route{.host = host("a.test"), .server_name = host("b.test")}, "b.test"), "host_mismatch");
  EXPECT_EQ(outcome(std::nullopt, "b.test", "a.test"), "host_mismatch");
  EXPECT_EQ(outcome(std::nullopt, "a.test"), "bad_request");
}

TEST(Destination, TheOriginalAddressCountsOnlyWithoutAName) {
  const Route redirected{.port = 80, .original_address = IpAddress::parse("127.0.0.9")};
  EXPECT_EQ(outcome(redirected, "a.test"), "a.test:80");
  EXPECT_EQ(outcome(redirected, ""), "127.0.0.9:80");
  EXPECT_EQ(outcome(Route{.tls = true}, "a.test"), "a.test:443");
  EXPECT_EQ(outcome(Route{.tls = true}, "a.test:8443"), "a.test:8443");
  EXPECT_EQ(outcome(Route(), ""), "bad_request");
}

TEST(RequestFields, OverridesAreFoundInEverySpelling) {
  http::Fields fields;
  fields.add("x_http_method_override", "PUT, DELETE");
  fields.add("X-Method-Override", "PATCH");
  fields.add("X-Method", "TRACE");
  EXPECT_THAT(method_overrides(fields), ElementsAre("PUT", "DELETE", "PATCH"));
}

TEST(RequestFields, NoKeyOfTheClientsSurvives) {
  const policy::Credential credential{.inject = {policy::Injection::Kind::header, "X-Own"}};
  http::Fields fields;
  for (const char* name : {"AUTHORIZATION", "Cookie", "cookie", "X_Api_Key", "x-own", "Accept"}) fields.add(name, "v");
  remove_client_auth(fields, credential);
  ASSERT_EQ(fields.size(), 1U);
  EXPECT_EQ(fields[0].name, "Accept");
}

TEST(Refusal, IsJsonOnlyForARequestThatSpeaksIt) {
  const Error error{Reason::host_not_allowed, "no \"rule\""};
  http::RequestHead request;
  EXPECT_EQ(make_refusal(error, request, "id").body, "penstock: no \"rule\" (host_not_allowed)\n");
  request.fields.add("Accept", "application/vnd.github+JSON");
  const Refusal refusal = make_refusal(error, request, "id");
  EXPECT_EQ(refusal.body, R"({"error":{"type":"host_not_allowed","message":"penstock: no \"rule\""}})"
                          "\n");
  EXPECT_EQ(refusal.head.fields.find("x-should-retry"), "false");
}

}  // namespace
}  // namespace penstock::pipeline
