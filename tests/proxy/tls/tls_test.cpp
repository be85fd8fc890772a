#include <openssl/err.h>
#include <openssl/ssl.h>

#include "proxy/tls/client_hello.hpp"
#include "proxy/tls/context.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using namespace std::string_literals;

/// What OpenSSL itself sends first to this host.
std::string real_hello(std::string_view host) {
  testing::TestLoop loop;
  testing::HandSocket server;
  Stream stream(server.pair(), Peer::upstream);
  const Task<bool> handshake = stream.start_tls(UpstreamTls::create({})->new_session(*Host::parse(host)));
  return server.receive();
}

std::string in_records_of(std::size_t size, const std::string& hello) {
  std::string records;
  for (std::size_t at = 5; at < hello.size(); at += size) {
    const std::string fragment = hello.substr(at, size);
    records += "\x16\x03\x01\x00"s + static_cast<char>(fragment.size()) + fragment;
  }
  return records;
}

TEST(ClientHello, GivesTheServerNameHoweverItIsCut) {
  const std::string hello = real_hello("api.test");
  for (const std::string& wire : {hello, in_records_of(1, hello), in_records_of(100, hello)}) {
    for (std::size_t size = 0; size < wire.size(); ++size) {
      const auto partial = parse_client_hello(wire.substr(0, size));
      ASSERT_TRUE(partial && !*partial) << size;
    }
    EXPECT_EQ((*parse_client_hello(wire))->server_name->text(), "api.test");
  }
}

TEST(ClientHello, NeedsNoServerName) { EXPECT_FALSE((*parse_client_hello(real_hello("127.0.0.1")))->server_name); }

TEST(ClientHello, RefusesANameThatIsNoHost) {
  for (const char bad : "\r %/"s + '\0') {
    std::string hello = real_hello("axb.ok.test");
    hello[hello.find("axb") + 1] = bad;
    EXPECT_FALSE(parse_client_hello(hello)) << static_cast<int>(bad);
  }
}

TEST(ClientHello, RefusesOneOverTheLimitAtOnce) {
  EXPECT_EQ(parse_client_hello("\x16\x03\x01\x00\x04\x01\x01\x00\x01"s).error().reason, Reason::too_large);
  EXPECT_TRUE(parse_client_hello("\x16\x03\x01\x00\x04\x01\x01\x00\x00"s));
}

TEST(Tls, AStaleOpenSslErrorIsNotTakenForAFailure) {
  testing::TestLoop loop;
  testing::HandSocket server;
  Stream stream(server.pair(), Peer::upstream);
  Task<bool> handshake = stream.start_tls(UpstreamTls::create({})->new_session(*Host::parse("api.test")));
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
  server.send("\x16");
  loop.settle();
  EXPECT_FALSE(handshake.done());
  server.send("garbage");
  EXPECT_FALSE(loop.run(std::move(handshake)));
}

TEST(Tls, ACaFileThatCannotBeReadIsNamed) {
  EXPECT_NE(UpstreamTls::create("/missing/ca.pem").error().message.find("/missing/ca.pem: No such file"),
            std::string::npos);
}

}  // namespace
}  // namespace penstock::net
