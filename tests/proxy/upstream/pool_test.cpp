#include "proxy/upstream/pool.hpp"

#include "policy/load/load.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/upstream/dialer.hpp"
#include "tests/support/accept.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::upstream {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view policy_text = R"(
version: 1
tools:
  default: {allow: [{host: a.test, addresses: [127.0.0.0/8, "::1"]}, b.test]}
  other: {allow: [{host: a.test, addresses: 127.0.0.0/8}]}
)";

IpAddress ip(std::string_view text) { return *IpAddress::parse(text); }

class PoolTest : public ::testing::Test {
 protected:
  Target target(std::string_view tool_name = "default", std::size_t rule = 0) {
    const policy::Tool& tool = *policy.find_tool(tool_name);
    return {authority, false, tool, tool.allow[rule]};
  }

  /// Completes one exchange, and says whether it went over a connection that was already open.
  bool exchange(const Target& to, const std::string& reply = "HTTP/1.1 204 OK\r\n\r\n") {
    Result<Lease> lease = loop.run(pool.lease(to, Reuse::if_checked));
    if (!lease->reused) upstream = testing::HandSocket(testing::accept_now(listener));
    http::RequestHead request;
    request.method = "GET";
    lease->side->send_head(request);
    lease->side->finish({});
    EXPECT_TRUE(loop.run(lease->side->flush()));
    upstream.send(reply);
    EXPECT_TRUE(loop.run(lease->side->read_head()));
    return lease->reused;
  }

  testing::TestLoop loop;
  const policy::Policy policy = *policy::load_text(std::string(policy_text), "policy.yaml");
  Descriptor listener = *net::listen_on({ip("127.0.0.1"), 0});
  const Authority authority{Host(ip("127.0.0.1")), net::local_endpoint(listener.get()).port};
  const AddressCheck check{{}};
  const net::UpstreamTls tls = *net::UpstreamTls::create({});
  const std::array<Endpoint, 1> unused_resolver{Endpoint{ip("127.0.0.1"), authority.port}};
  Pool pool{{net::Resolver(*net::DnsClient::create(unused_resolver)), check, tls, 10s}};
  testing::HandSocket upstream;
};

TEST_F(PoolTest, ReusesAConnectionUntilItHasIdledTooLong) {
  EXPECT_FALSE(exchange(target()));
  loop.advance(50s);
  EXPECT_TRUE(exchange(target()));
  loop.advance(66s);
  EXPECT_TRUE(upstream.has_ended());
}

TEST_F(PoolTest, NeverLendsOneToolsConnectionToAnother) {
  EXPECT_FALSE(exchange(target()));
  EXPECT_FALSE(exchange(target("other")));
}

TEST_F(PoolTest, APooledConnectionIsNoWayRoundTheAddressCheck) {
  EXPECT_FALSE(exchange(target()));
  EXPECT_EQ(loop.run(pool.lease(target("default", 1), Reuse::freely)).error().reason, Reason::address_not_allowed);
}

TEST_F(PoolTest, DropsAConnectionThatIsOutOfStep) {
  EXPECT_FALSE(exchange(target(), "HTTP/1.1 204 OK\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"));
  EXPECT_FALSE(exchange(target(), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"));
  EXPECT_FALSE(exchange(target(), "HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n"));
  EXPECT_FALSE(exchange(target()));
  upstream.send("HTTP/1.1 408 Timeout\r\n\r\n");
  EXPECT_FALSE(exchange(target()));
}

TEST_F(PoolTest, TheProxysOwnListenersAreNeverReachable) {
  for (const char* bound : {"127.0.0.1", "0.0.0.0", "::"}) {
    const AddressCheck guarded({{ip(bound), authority.port}});
    EXPECT_FALSE(guarded.check(target(), ip("127.0.0.1"))) << bound;
  }
  EXPECT_TRUE(AddressCheck({{ip("127.0.0.2"), authority.port}}).check(target(), ip("127.0.0.1")));
}

TEST_F(PoolTest, DiallingGoesOnPastAddressesThatRefuse) {
  const std::array addresses{ip("127.0.0.2"), ip("127.0.0.1"), ip("::1")};
  EXPECT_EQ(loop.run(dial(*check.check_each(target(), addresses)))->address, ip("127.0.0.1"));
  listener = Descriptor();
  EXPECT_EQ(loop.run(dial(*check.check_each(target(), addresses))).error().reason, Reason::connect_failed);
}

}  // namespace
}  // namespace penstock::upstream
