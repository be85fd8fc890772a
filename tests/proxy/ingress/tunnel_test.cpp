#include "policy/base/formats.hpp"
#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

HandSocket tunnel(Rig& rig) {
  HandSocket client = rig.connect();
  client.send(fmt::format("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", rig.port));
  rig.loop.settle();
  return client;
}

TEST(Tunnel, BytesEitherWayPutOffTheIdleTimeoutEvenAfterAHalfClose) {
  Rig rig("mode: tcp");
  HandSocket client = tunnel(rig);
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 200"));
  rig.loop.advance(9min);
  client.send("a");
  client.end_output();
  rig.loop.advance(9min);
  upstream.send("bc");
  rig.loop.advance(9min);
  EXPECT_EQ(rig.receive(client), "bc");
  EXPECT_FALSE(client.has_ended());
  rig.loop.advance(1min);
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), AllOf(HasSubstr("upstream_timeout"), HasSubstr(R"("bytes_up":1,"bytes_down":2)")));
}

TEST(Tunnel, EndsWithTheHoursOfItsRule) {
  const auto hour_and_minute = [](Duration ahead) {
    return format_iso_time(system_clock().wall_time() + ahead).substr(11, 5);
  };
  Rig rig(fmt::format("mode: tcp, when: {{hours: '{}-{}'}}", hour_and_minute(-5min), hour_and_minute(5min)));
  HandSocket client = tunnel(rig);
  const HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 200"));
  rig.review();
  EXPECT_FALSE(client.has_ended());
  rig.loop.advance(6min);
  rig.review();
  EXPECT_TRUE(client.has_ended());
  HandSocket late = tunnel(rig);
  EXPECT_THAT(rig.receive(late), HasSubstr("time_not_allowed"));
}

TEST(Tunnel, PassthroughWaitsTenSecondsForAHelloAndThenGivesBackItsLimits) {
  Rig rig("mode: passthrough, limits: {requests: 1/day}");
  HandSocket silent = tunnel(rig);
  HandSocket second = tunnel(rig);
  EXPECT_THAT(rig.receive(second), StartsWith("HTTP/1.1 429"));
  rig.loop.advance(10s);
  EXPECT_TRUE(silent.has_ended());
  EXPECT_FALSE(rig.accept());
  HandSocket third = tunnel(rig);
  EXPECT_THAT(rig.receive(third), StartsWith("HTTP/1.1 200"));
}

TEST(Socks, AHandshakeMayComeAByteAtATime) {
  Rig rig("mode: tcp");
  HandSocket client = rig.connect();
  const std::string port{static_cast<char>(rig.port >> 8U), static_cast<char>(rig.port & 0xffU)};
  for (const char byte : "\5\1\0\5\1\0\1\x7f\0\0\1"s + port + "hi") {
    client.send({&byte, 1});
    rig.loop.settle();
  }
  HandSocket upstream = *rig.accept();
  EXPECT_EQ(rig.receive(client), "\5\0\5\0\0\1\0\0\0\0\0\0"s);
  EXPECT_EQ(rig.receive(upstream), "hi");
}

TEST(Socks, TricklingDoesNotExtendTheTimeForAHandshake) {
  Rig rig;
  HandSocket client = rig.connect();
  for (const std::string& piece : {"\5"s, "\1\0"s, "\5\1"s}) {
    EXPECT_FALSE(client.has_ended());
    client.send(piece);
    rig.loop.advance(10s);
  }
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), HasSubstr("SOCKS5 handshake took more than 30 seconds"));
}

}  // namespace
}  // namespace penstock::testing
