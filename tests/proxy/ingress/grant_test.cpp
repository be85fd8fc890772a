#include "policy/base/encoding.hpp"
#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view no_content = "HTTP/1.1 204 No Content\r\n\r\n";

std::string login(const grants::Issued& issued) {
  return fmt::format("Proxy-Authorization: Basic {}\r\n",
                     base64_encode(fmt::format("default:{}", issued.token.reveal())));
}

void ask_again(Rig& rig, HandSocket& client, std::string_view fields) {
  client.send(fmt::format("GET http://127.0.0.1:{0}/ HTTP/1.1\r\nHost: 127.0.0.1:{0}\r\n{1}\r\n", rig.port, fields));
  rig.loop.settle();
}

TEST(Grant, ExpiryCutsARequestThatIsWaitingAndItsRecordSaysSo) {
  Rig rig;
  const grants::Issued issued = *rig.grants.create({"default", 1min, {}, {{"task", "42"}}});
  HandSocket client = rig.request("GET", login(issued));
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream), StartsWith("GET"));
  rig.loop.advance(1min);
  rig.grants.expire();
  rig.loop.settle();
  EXPECT_TRUE(client.has_ended());
  EXPECT_TRUE(upstream.has_ended());
  EXPECT_THAT(rig.finish(), AllOf(HasSubstr(fmt::format(R"("grant":"{}","labels":{{"task":"42"}})", issued.grant->id)),
                                  HasSubstr(R"("reason":"grant_expired")")));
}

TEST(Grant, AnOpenConnectionDoesNotFallThroughBeforeItIsClosed) {
  Rig rig;
  ASSERT_TRUE(rig.grants.create({"default", 10s, IpAddress::parse("127.0.0.1")}));
  HandSocket client = rig.request();
  HandSocket upstream = *rig.accept();
  upstream.send(no_content);
  EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 204"));
  rig.loop.advance(10s);
  ask_again(rig, client, "");
  EXPECT_THAT(rig.receive(client), HasSubstr("grant has expired"));
}

TEST(Grant, AConnectionBelongsToTheGrantOfItsLatestRequest) {
  Rig rig;
  const grants::Issued first = *rig.grants.create({"default"});
  const grants::Issued second = *rig.grants.create({"default"});
  HandSocket client = rig.request("GET", login(first));
  HandSocket upstream = *rig.accept();
  upstream.send(no_content);
  EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 204"));
  ask_again(rig, client, login(second));
  rig.grants.revoke(first.grant->id);
  rig.loop.settle();
  EXPECT_FALSE(client.has_ended());
  rig.grants.revoke(second.grant->id);
  rig.loop.settle();
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), HasSubstr(R"("reason":"grant_revoked")"));
}

}  // namespace
}  // namespace penstock::testing
