#include "proxy/http/codings/encoder.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view secret = "made-up-for-this-test";
constexpr std::string_view chunked_gzip = "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n";

std::string gzip(std::string_view text) {
  std::string bytes;
  EXPECT_TRUE(http::codings::make_encoder(http::codings::Coding::gzip, text.size())->encode(text, true, bytes));
  return bytes;
}

std::string chunk(std::string_view data) { return fmt::format("{:x}\r\n{}\r\n", data.size(), data); }

class CompressedRequest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(rig.secrets.add("name", Secret(std::string(secret)))); }

  Rig rig;
};

TEST_F(CompressedRequest, StreamsAfterASilenceAndIsThenCutBeforeAnyOfASecret) {
  HandSocket client = rig.request("POST", chunked_gzip, chunk(gzip("word")));
  EXPECT_FALSE(rig.accept());
  rig.loop.advance(1s);
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream), EndsWith(chunk(gzip("word"))));
  client.send(chunk(gzip(" " + std::string(secret.substr(0, 10)))));
  EXPECT_EQ(rig.receive(upstream), "");
  client.send(chunk(gzip(secret.substr(10))));
  EXPECT_THAT(rig.receive(client), HasSubstr("secret_in_request"));
  EXPECT_EQ(rig.receive(upstream), "");
}

TEST_F(CompressedRequest, KeepsBackWhatTrailsItsLastMember) {
  HandSocket client = rig.request("POST", chunked_gzip, chunk(gzip("word ")));
  rig.loop.advance(1s);
  HandSocket upstream = *rig.accept();
  rig.receive(upstream);
  client.send(chunk(secret.substr(0, 10)));
  EXPECT_EQ(rig.receive(upstream), "");
  client.send(chunk(secret.substr(10)));
  EXPECT_THAT(rig.receive(client), HasSubstr("secret_in_request"));
}

TEST_F(CompressedRequest, IsNotHeldForEver) {
  HandSocket client = rig.request("POST", "Content-Encoding: gzip\r\nContent-Length: 99\r\n", gzip("word"));
  rig.loop.advance(10min);
  EXPECT_FALSE(rig.accept());
  EXPECT_THAT(rig.finish(), HasSubstr("client_timeout"));
}

TEST_F(CompressedRequest, IsTurnedAwayOnlyWhileItsOwnClientHoldsTooMuch) {
  const std::size_t most = rig.memory.limit() / 8 * 7;
  const std::string body = chunk(gzip("word")) + chunk("");
  {
    net::MemoryCharge own(rig.memory.account_of("default 127.0.0.1"));
    own.set(most);
    HandSocket client = rig.request("POST", chunked_gzip, body);
    EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 503"));
  }
  net::MemoryCharge of_another(rig.memory.account_of("greedy 127.0.0.1"));
  of_another.set(most);
  HandSocket client = rig.request("POST", chunked_gzip, body);
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream), EndsWith(body));
}

}  // namespace
}  // namespace penstock::testing
