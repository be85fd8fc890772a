#include "policy/base/text.hpp"
#include "proxy/audit/write/id.hpp"
#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view chunked_ok = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(Timing, AnUpstreamMayBeSilentForLongBeforeAndWithinItsReply) {
  Rig rig;
  HandSocket client = rig.request();
  HandSocket upstream = *rig.accept();
  rig.loop.advance(90s);
  upstream.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na");
  for (int pause = 0; pause < 2; ++pause) rig.loop.advance(4min);
  upstream.send("b");
  EXPECT_THAT(rig.receive(client), EndsWith("\r\n\r\nab"));
}

TEST(Timing, NoFirstByteIsA504) {
  Rig rig;
  HandSocket client = rig.request();
  HandSocket upstream = *rig.accept();
  rig.loop.advance(10min);
  EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 504"));
  EXPECT_TRUE(upstream.has_ended());
}

TEST(Timing, AStalledBodyIsCutAndNeverLooksComplete) {
  Rig rig;
  HandSocket client = rig.request();
  HandSocket upstream = *rig.accept();
  upstream.send(std::string(chunked_ok) + "1\r\na\r\n");
  rig.loop.advance(10min);
  EXPECT_THAT(rig.receive(client), EndsWith("1\r\na\r\n"));
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), HasSubstr(R"("reason":"upstream_timeout")"));
}

TEST(Timing, AnExchangeGetsABeginRecordOnceItHasLastedASecond) {
  for (const auto age : {999ms, 1000ms}) {
    Rig rig;
    const HandSocket client = rig.request();
    rig.loop.advance(age);
    EXPECT_EQ(rig.finish().find(R"("event":"begin")") != std::string::npos, age == 1s);
  }
}

TEST(Timing, AClientThatStopsItsUploadIsBlamed) {
  Rig rig;
  HandSocket client = rig.request("PUT", "Content-Length: 9\r\n", "a");
  rig.loop.advance(10min);
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), HasSubstr(R"("reason":"client_timeout")"));
}

TEST(Timing, TricklingDoesNotExtendTheTimeForAHead) {
  Rig rig;
  HandSocket client = rig.connect();
  for (int line = 0; line < 3; ++line) {
    EXPECT_EQ(rig.receive(client), "");
    client.send(line == 0 ? "GET / HTTP/1.1\r\n" : "A: b\r\n");
    rig.loop.advance(10s);
  }
  EXPECT_THAT(rig.receive(client), HasSubstr("more than 30 seconds"));
}

TEST(Timing, AHeadThatEndsWithinThirtySecondsIsServed) {
  Rig rig;
  HandSocket client = rig.connect();
  client.send(fmt::format("GET http://127.0.0.1:{0}/ HTTP/1.1\r\nHost: 127.0.0.1:{0}\r\n", rig.port));
  rig.loop.settle();
  rig.loop.advance(29999ms);
  client.send("\r\n");
  EXPECT_TRUE(rig.accept());
}

TEST(Timing, AnOpeningThatStallsAtAnyStageHasThirtySeconds) {
  using namespace std::string_literals;
  const std::string connect = "CONNECT a.test:80 HTTP/1.1\r\n\r\n";
  const std::string http_2 = connect + "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"s;
  const std::string half_a_head = "\0\0\1\1\0\0\0\0\1\x82"s;
  for (const std::string& sent :
       {""s, "\5\1"s, "\5\1\0\5\1"s, connect, connect + "PRI", http_2, http_2 + half_a_head}) {
    Rig rig;
    HandSocket client = rig.connect();
    client.send(sent);
    rig.loop.settle();
    rig.loop.advance(29s);
    rig.receive(client);
    EXPECT_FALSE(client.has_ended()) << printable(sent);
    // A refusal lingers a little, so that the client can read it.
    for (int second = 0; second < 8; ++second) rig.loop.advance(1s);
    rig.receive(client);
    EXPECT_TRUE(client.has_ended()) << printable(sent);
  }
}

TEST(Timing, AClientHelloHasTenSeconds) {
  Rig rig;
  HandSocket client = rig.connect();
  client.send(fmt::format("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n\x16\x03", rig.port));
  rig.loop.advance(9s);
  EXPECT_FALSE(client.has_ended());
  rig.loop.advance(1s);
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(), HasSubstr("ClientHello took more than 10 seconds"));
}

TEST(Timing, AHangUpEndsASilentUpstreamRequestAndFreesItsSlot) {
  Rig rig("limits: {concurrent: 1}");
  HandSocket first = rig.request();
  HandSocket upstream = *rig.accept();
  const HandSocket second = rig.request();
  EXPECT_FALSE(rig.accept());
  first.close();
  for (int tick = 0; tick < 2; ++tick) rig.loop.advance(1s);
  EXPECT_TRUE(upstream.has_ended());
  EXPECT_TRUE(rig.accept());
  EXPECT_THAT(rig.finish(), HasSubstr(R"("reason":"client_closed")"));
}

/// A client sends more than the upstream's socket takes, and closes.
struct ClosedUpload {
  ClosedUpload() {
    constexpr std::size_t piece = 16 * 1024;
    const std::string chunk = fmt::format("{:x}\r\n{}\r\n", piece, std::string(piece, '!'));
    for (; client.is_all_read(); sent += piece) {
      client.send(chunk);
      rig.loop.settle();
    }
    client.send("0\r\n\r\n");
    client.end_output();
  }
  void pause(int seconds) {
    for (int tick = 0; tick < seconds; ++tick) rig.loop.advance(1s);
  }

  Rig rig;
  HandSocket client = rig.request("POST", "Transfer-Encoding: chunked\r\n");
  HandSocket upstream = *rig.accept();
  std::size_t sent = 0;
};

TEST(Timing, AnUploadOutlastsItsClientAndAPauseOfTheUpstream) {
  ClosedUpload upload;
  upload.pause(29);
  std::string received;
  while (!received.ends_with("\r\n0\r\n\r\n") && !upload.upstream.was_closed())
    received += upload.rig.receive(upload.upstream);
  EXPECT_EQ(std::ranges::count(received, '!'), upload.sent);
}

TEST(Timing, AnUploadWhoseClientHasClosedIsGivenUpOnceItStalls) {
  ClosedUpload upload;
  // A late acknowledgement counts as movement, so this allows for a few.
  for (int stalls = 0; stalls < 4 && !upload.client.has_ended(); ++stalls) upload.pause(32);
  EXPECT_TRUE(upload.client.has_ended());
  EXPECT_THAT(upload.rig.finish(), HasSubstr(R"("reason":"client_closed")"));
}

TEST(Timing, ConcurrentQueuesForThirtySeconds) {
  Rig rig("limits: {concurrent: 1}");
  const HandSocket first = rig.request();
  HandSocket second = rig.request();
  rig.loop.advance(29s);
  EXPECT_EQ(rig.receive(second), "");
  rig.loop.advance(1s);
  EXPECT_THAT(rig.receive(second), StartsWith("HTTP/1.1 429"));
}

TEST(Timing, HeldBytesGoAfterASecondAndASecretThatEndsLaterCutsTheRequest) {
  Rig rig;
  const std::string secret(audit::Id::generate().text());
  ASSERT_TRUE(rig.secrets.add("key", Secret(secret)));
  HandSocket client = rig.request("POST", "Transfer-Encoding: chunked\r\n", "10\r\n" + secret.substr(0, 16) + "\r\n");
  HandSocket upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream), EndsWith("\r\n\r\n"));
  rig.loop.advance(1s);
  EXPECT_EQ(rig.receive(upstream), "10\r\n" + secret.substr(0, 16) + "\r\n");
  client.send("10\r\n" + secret.substr(16) + "\r\n0\r\n\r\n");
  EXPECT_EQ(rig.receive(upstream), "");
  EXPECT_THAT(rig.receive(client), HasSubstr("Penstock-Reason: secret_in_request"));
}

TEST(Timing, AHeadWhoseBodyFailsAtOnceStillArrives) {
  Rig rig;
  HandSocket client = rig.request();
  HandSocket upstream = *rig.accept();
  upstream.send(std::string(chunked_ok) + "zz\r\n");
  EXPECT_EQ(rig.receive(client), chunked_ok);
  EXPECT_TRUE(client.has_ended());
}

TEST(Timing, ARequestBlockedBeforeAnyOfItLeftUsesUpNothing) {
  Rig rig("limits: {requests: 1/h}, redaction: {requests: block}");
  const std::string secret(audit::Id::generate().text());
  ASSERT_TRUE(rig.secrets.add("key", Secret(secret)));
  HandSocket blocked = rig.request("POST", "Content-Length: 32\r\n", secret);
  EXPECT_EQ(rig.accept()->receive(), "");
  EXPECT_THAT(rig.receive(blocked), StartsWith("HTTP/1.1 403"));
  const HandSocket next = rig.request();
  EXPECT_TRUE(rig.accept());
}

TEST(Timing, StoppingIsNotBlamedOnTheClient) {
  Rig rig;
  const HandSocket client = rig.request();
  EXPECT_THAT(rig.finish(), HasSubstr(R"("reason":"proxy_stopped")"));
}

}  // namespace
}  // namespace penstock::testing
