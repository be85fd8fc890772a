#include "tests/proxy/http/websocket/frames.hpp"
#include "tests/proxy/ingress/rig.hpp"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using enum http::websocket::Opcode;
using net::Peer;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// The key and its answer are those of RFC 6455 1.3.
const std::string upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\n";
const std::string version = "Sec-WebSocket-Version: 13\r\n";
const std::string key = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";
const std::string handshake = upgrade + version + key;
const std::string switching = "HTTP/1.1 101 Switching Protocols\r\n";
const std::string answer = "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n";
const std::string agreement = switching + upgrade + answer + "\r\n";

Frame closing(int code, const std::string& reason) {
  return {http::websocket::Opcode::close, std::string{static_cast<char>(code >> 8), static_cast<char>(code)} + reason};
}

class WebSocket : public ::testing::Test {
 protected:
  void open() {
    ASSERT_TRUE(rig.secrets.add("key", Secret(secret)));
    client = rig.request("GET", handshake);
    upstream = *rig.accept();
    ASSERT_THAT(rig.receive(upstream), StartsWith("GET / HTTP/1.1\r\n"));
    upstream.send(agreement);
    ASSERT_THAT(rig.receive(client), StartsWith(switching));
  }
  void send_up(const Frames& frames) { client.send(encode(frames, Peer::client)); }
  Frames sent_up() { return *decode({rig.receive(upstream)}, Peer::client); }
  Frames sent_down() { return *decode({rig.receive(client)}, Peer::upstream); }

  const std::string secret = "made-up-" + std::string(12, 'x') + "-value";
  Rig rig;
  HandSocket client;
  HandSocket upstream;
};

TEST_F(WebSocket, EarlyFramesWaitForThe101AndThoseBehindItArrive) {
  client = rig.request("GET", handshake + "Sec-WebSocket-Extensions: permessage-deflate\r\n",
                       encode({{text, "early"}}, Peer::client));
  upstream = *rig.accept();
  EXPECT_THAT(rig.receive(upstream),
              AllOf(HasSubstr("Upgrade: websocket"), EndsWith("\r\n\r\n"), Not(HasSubstr("deflate"))));
  upstream.send(agreement + "\x81\x02hi");
  EXPECT_THAT(rig.receive(client), AllOf(HasSubstr(answer), EndsWith("\r\n\r\n\x81\x02hi")));
  EXPECT_EQ(sent_up(), (Frames{{text, "early"}}));
}

TEST_F(WebSocket, AfterAnyOtherAnswerTheConnectionIsStillHttp) {
  client = rig.request("GET", handshake, encode({{text, "early"}}, Peer::client));
  upstream = *rig.accept();
  rig.receive(upstream);
  upstream.send("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT(rig.receive(client), AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("HTTP/1.1 400")));
  EXPECT_EQ(rig.receive(upstream), "");
}

TEST_F(WebSocket, AMalformedHandshakeIsA400) {
  const std::pair<const char*, std::string> cases[] = {
      {"POST", handshake},
      {"GET", handshake + "Content-Length: 1\r\n"},
      {"GET", handshake + key},
      {"GET", upgrade + version},
      {"GET", upgrade + version + "Sec-WebSocket-Key: c2hvcnQ=\r\n"},
      {"GET", upgrade + key + "Sec-WebSocket-Version: 8\r\n"},
      {"GET", "Upgrade: websocket\r\n" + version + key},
      {"WEBSOCKET", ""},
      {"WEBSOCKET", handshake},
  };
  for (const auto& [method, fields] : cases) {
    client = rig.request(method, fields);
    EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 400")) << method << fields;
  }
  EXPECT_FALSE(rig.accept());
}

TEST_F(WebSocket, AWrong101IsA502) {
  const std::pair<std::string, std::string> cases[] = {
      {"", upgrade + answer},
      {handshake, upgrade},
      {handshake, upgrade + "Sec-WebSocket-Accept: AAAA\r\n"},
      {handshake, "Upgrade: h2c\r\nConnection: Upgrade\r\n" + answer},
      {handshake, upgrade + answer + "Sec-WebSocket-Extensions: permessage-deflate\r\n"},
  };
  for (const auto& [asked, answered] : cases) {
    client = rig.request("GET", asked);
    upstream = *rig.accept();
    upstream.send(fmt::format("{}{}\r\n", switching, answered));
    EXPECT_THAT(rig.receive(client), StartsWith("HTTP/1.1 502")) << answered;
    EXPECT_TRUE(upstream.has_ended());
  }
}

TEST_F(WebSocket, ASecretIsMaskedAcrossFragmentsAPingAndEveryCut) {
  open();
  const std::string mask(secret.size(), '*');
  for (std::size_t split = 1; split < secret.size(); split += 6) {
    const auto fragments = [&](const std::string& word) {
      return Frames{{text, "a " + word.substr(0, split), false}, {continuation, word.substr(split)}};
    };
    Frames sent = fragments(secret);
    sent.insert(sent.begin() + 1, {ping, secret});
    Frames expected = fragments(mask);
    expected.insert(expected.begin(), {ping, mask});
    const std::string bytes = encode(sent, Peer::client);
    for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
      client.send(bytes.substr(0, cut));
      rig.loop.settle();
      client.send(bytes.substr(cut));
      ASSERT_EQ(sent_up(), expected) << split << " " << cut;
    }
  }
  EXPECT_THAT(rig.finish(), HasSubstr("request_body"));
}

TEST_F(WebSocket, ASecretThatIsAddedLaterIsMaskedToo) {
  open();
  const std::string later(300, 'y');
  for (int n = 0; n < 2000; ++n) ASSERT_TRUE(rig.secrets.add(std::to_string(n), Secret(secret + std::to_string(n))));
  ASSERT_TRUE(rig.secrets.add("later", Secret(later)));
  send_up({{text, later}});
  EXPECT_EQ(sent_up(), (Frames{{text, std::string(later.size(), '*')}}));
}

TEST_F(WebSocket, ASecretThatTheNextMessageCompletesEndsBothSides) {
  open();
  send_up({{text, secret.substr(0, 9)}, {text, secret.substr(9)}});
  EXPECT_EQ(sent_up(), (Frames{{text, secret.substr(0, 9)}, closing(1008, "secret_in_request")}));
  EXPECT_EQ(sent_down(), Frames{closing(1008, "secret_in_request")});
  EXPECT_TRUE(client.has_ended() && upstream.has_ended());
}

TEST_F(WebSocket, AFaultBringsNoCloseFrameIntoTheMiddleOfAnother) {
  open();
  upstream.send("\x82\x10part ");
  EXPECT_EQ(rig.receive(client), "\x82\x10part ");
  client.send("\x81\x01x");
  EXPECT_EQ(sent_up(), Frames{closing(1002, "bad_request")});
  EXPECT_EQ(rig.receive(client), "");
  EXPECT_TRUE(client.has_ended() && upstream.has_ended());
}

TEST_F(WebSocket, EachEndIsPassedOnAlone) {
  open();
  send_up({closing(1000, "")});
  client.end_output();
  EXPECT_EQ(sent_up(), Frames{closing(1000, "")});
  EXPECT_TRUE(upstream.has_ended());
  for (int pause = 0; pause < 3; ++pause) rig.loop.advance(5s);
  const Frames late{{text, "late"}, closing(1000, "")};
  upstream.send(encode(late, Peer::upstream));
  upstream.close();
  EXPECT_EQ(sent_down(), late);
  EXPECT_TRUE(client.has_ended());
  EXPECT_THAT(rig.finish(),
              AllOf(HasSubstr(R"("method":"WEBSOCKET")"), HasSubstr(R"("status":101)"), HasSubstr(R"("bytes_up":8)"),
                    HasSubstr(R"("bytes_down":10)"), Not(HasSubstr(R"("reason":")"))));
}

TEST_F(WebSocket, AQuietOneLivesUntilTheIdleTimeout) {
  open();
  for (int pause = 0; pause < 3; ++pause) {
    rig.loop.advance(4min);
    send_up({{ping, "alive"}});
    EXPECT_EQ(sent_up(), (Frames{{ping, "alive"}}));
  }
  rig.loop.advance(10min);
  EXPECT_EQ(sent_down(), Frames{closing(1001, "upstream_timeout")});
  EXPECT_TRUE(client.has_ended() && upstream.has_ended());
}

}  // namespace
}  // namespace penstock::testing
