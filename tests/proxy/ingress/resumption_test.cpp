// Here because it takes both ends of TLS, and a leaf.

#include <openssl/ssl.h>

#include "certs/leaf_cache.hpp"
#include "proxy/tls/session_cache.hpp"
#include "tests/support/scratch_directory.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using namespace std::chrono_literals;

class Resumption : public ::testing::Test {
 protected:
  UpstreamTls read_roots() { return *UpstreamTls::create(directory.write("ca.pem", leaves.authority().pem())); }

  /// Connects to a server that gives tickets, and drops the connection with no close_notify.
  bool resumes(const std::string& key = "a") {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    Stream server(Descriptor(ends.front()), Peer::client);
    Stream client(Descriptor(ends.back()), Peer::upstream);
    Ssl served = server_tls.new_session(Prefer::http_1);
    EXPECT_TRUE((*leaves.leaf_for(host))->install(served.get()));
    SSL_clear_options(served.get(), SSL_OP_NO_TICKET);
    SSL_set_num_tickets(served.get(), 1);
    SSL_set_max_proto_version(served.get(), version);
    Ssl dialled = client_tls.new_session(host);
    const SSL* ssl = dialled.get();
    cache.attach(dialled.get(), key, loop.clock.now());

    Task<bool> accepting = server.start_tls(std::move(served));
    EXPECT_TRUE(loop.run(client.start_tls(std::move(dialled))) && loop.run(std::move(accepting)));
    server.write("x");
    EXPECT_TRUE(loop.run(server.flush()));
    EXPECT_EQ(loop.run(client.fill()), Input::data);
    return SSL_session_reused(ssl) == 1;
  }

  testing::TestLoop loop;
  testing::ScratchDirectory directory;
  const Host host = *Host::parse("api.test");
  certs::LeafCache leaves{*certs::CertificateAuthority::create_in_memory(loop.clock), loop.clock};
  const ClientTls server_tls = *ClientTls::create();
  const UpstreamTls client_tls = read_roots();
  SessionCache cache;
  int version = TLS1_3_VERSION;
};

TEST_F(Resumption, TheCertificateIsCheckedAgainAnHourAfterItLastWas) {
  EXPECT_FALSE(resumes());
  loop.advance(59min);
  EXPECT_TRUE(resumes());
  EXPECT_TRUE(resumes());
  loop.advance(1min);
  EXPECT_FALSE(resumes());
  EXPECT_TRUE(resumes());
}

TEST_F(Resumption, OtherRootsStartAfresh) {
  EXPECT_FALSE(resumes());
  client_tls.replace(read_roots());
  EXPECT_FALSE(resumes());
  EXPECT_TRUE(resumes());
}

TEST_F(Resumption, IsOnlyForTls13) {
  version = TLS1_2_VERSION;
  EXPECT_FALSE(resumes());
  EXPECT_FALSE(resumes());
}

TEST_F(Resumption, KeepsABoundedNumberOfTickets) {
  constexpr std::size_t keys = SessionCache::capacity + 1;
  for (std::size_t key = 0; key < keys; ++key) EXPECT_FALSE(resumes(std::to_string(key)));
  std::size_t resumed = 0;
  for (std::size_t key = 0; key < keys; ++key) resumed += resumes(std::to_string(key)) ? 1 : 0;
  EXPECT_GT(resumed, 0U);
  EXPECT_LT(resumed, keys);
}

}  // namespace
}  // namespace penstock::net
