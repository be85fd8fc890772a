#include <mutex>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policy/load/load.hpp"
#include "proxy/dns/responder.hpp"
#include "proxy/ingress/socket_owner.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/server.hpp"
#include "tests/support/accept.hpp"
#include "tests/support/scoped_variable.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::server {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Endpoint any_port = *Endpoint::parse("127.0.0.1:0");

Descriptor dial(const Endpoint& endpoint, int type = SOCK_STREAM) {
  net::SocketAddress address(endpoint);
  Descriptor socket(::socket(address.storage.ss_family, type, 0));
  const timeval patience{.tv_sec = 20};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  EXPECT_EQ(::connect(socket.get(), address.get(), address.size), 0);
  return socket;
}

std::string converse(const Descriptor& socket, const std::string& message) {
  ::send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL);
  std::string reply(4096, '\0');
  reply.resize(std::max<ssize_t>(0, ::recv(socket.get(), reply.data(), reply.size(), 0)));
  return reply;
}

class ServerOptions : public ::testing::Test {
 protected:
  /// `keys` are top-level ones.
  Result<std::unique_ptr<Server>> start(const std::string& keys) {
    options.on_refusal = [this](const pipeline::Refused& each) {
      hear(fmt::format("{} {}:{}{} {} {}", each.method, each.host, each.port, each.path, code_of(each.reason),
                       each.suggestion));
    };
    options.report = [this](const std::string& message) { hear(message); };
    auto policy = policy::load_text("{version: 1, audit: {path: audit.jsonl}, " + keys + "}", directory.path("p.yaml"));
    if (!policy) return policy.error();
    return Server::start(std::move(*policy),
                         *certs::CertificateAuthority::load_or_create(directory.path("ca"), system_clock()),
                         system_clock(), std::move(options));
  }
  Endpoint lend() {
    options.sockets.push_back({*net::listen_on(any_port)});
    return net::local_endpoint(options.sockets.back().tcp.get());
  }
  void hear(const std::string& text) {
    const std::lock_guard lock(mutex);
    heard.push_back(text);
  }

  testing::ScratchDirectory directory;
  Options options;
  std::mutex mutex;
  std::vector<std::string> heard;
};

TEST_F(ServerOptions, RefusalsAreSeenMasked) {
  const std::string secret(20, 'q');
  const testing::ScopedVariable variable("PENSTOCK_TEST_VALUE", secret);
  const Endpoint proxy = lend();
  {
    const auto server = start("tools: {default: {}}, redaction: {values: {env: PENSTOCK_TEST_VALUE}}");
    ASSERT_TRUE(server) << server.error().message;
    EXPECT_THAT(
        converse(dial(proxy), fmt::format("GET http://{0}.test/{0} HTTP/1.1\r\nHost: {0}.test\r\n\r\n", secret)),
        HasSubstr(" 403 "));
  }
  const std::string mask(20, '*');
  ASSERT_THAT(heard, ElementsAre(HasSubstr(fmt::format("GET {0}.test:80/{0} host_not_allowed ", mask))));
  EXPECT_THAT(heard[0].substr(heard[0].find("allowed")), HasSubstr(mask + ".test"));
}

TEST_F(ServerOptions, ALentSocketIsNotTheProxysOwnAndItsClientsHaveNoUid) {
  const Endpoint proxy = lend();
  const auto server = start(fmt::format(
      "tools: {{me: {{match: {{uid: {}}}}}, default: {{allow: {{host: 127.0.0.1, ports: {}, mode: tcp}}}}}}",
      ::getuid(), proxy.port));
  ASSERT_TRUE(server) << server.error().message;
  EXPECT_THAT(converse(dial(proxy), fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n", proxy.to_string())),
              HasSubstr(" 200 "));
}

TEST_F(ServerOptions, ALentDnsListenerAnswers) {
  lend();
  options.sockets[0].udp = *dns::bind_datagrams(any_port);
  const Endpoint udp = net::local_endpoint(options.sockets[0].udp.get());
  const auto server = start("tools: {default: {}}, server: {listen: {address: '127.0.0.1:53', mode: dns}}");
  ASSERT_TRUE(server) << server.error().message;
  const std::string reply = converse(dial(udp, SOCK_DGRAM), "id\1\0\0\1\0\0\0\0\0\0\4test\0\0\1\0\1"s);
  EXPECT_EQ(reply.substr(reply.size() - 6, 3), "\0\4\xc6"s);  // An address that starts with 198.
}

TEST_F(ServerOptions, SocketsMustFitTheListeners) {
  lend();
  EXPECT_THAT(start("tools: {a: {}}, server: {listen: {address: '127.0.0.1:53', mode: dns}}").error().message,
              HasSubstr("one bound UDP socket"));
  lend();
  lend();
  EXPECT_THAT(start("tools: {a: {}}").error().message, HasSubstr("given for 2"));
}

TEST_F(ServerOptions, TheLogReportsToTheSink) {
  lend();
  ASSERT_EQ(::symlink("/dev/full", directory.path("audit.jsonl").c_str()), 0);
  ASSERT_TRUE(start("tools: {default: {}}"));
  EXPECT_THAT(heard, ::testing::Contains(HasSubstr("audit")));
}

TEST(SocketOwner, IsKnownOnlyWhileTheClientHasItsSocket) {
  const Descriptor listener = *net::listen_on(any_port);
  EXPECT_TRUE(ingress::check_owners_are_known(listener.get()));
  Descriptor client = dial(net::local_endpoint(listener.get()));
  const Endpoint peer = net::local_endpoint(client.get());
  const Descriptor accepted = testing::accept_now(listener);
  ASSERT_TRUE(accepted);
  const auto owner = [&](const Endpoint& from) { return ingress::owner_of_peer(accepted.get(), from); };
  EXPECT_EQ(owner(peer), ::geteuid());
  EXPECT_EQ(owner({*IpAddress::parse("127.0.0.9"), peer.port}), std::nullopt);
  EXPECT_EQ(owner(net::local_endpoint(listener.get())), std::nullopt);
  ::shutdown(client.get(), SHUT_WR);
  EXPECT_EQ(owner(peer), ::geteuid());
  client = {};
  EXPECT_EQ(owner(peer), std::nullopt);
}

}  // namespace
}  // namespace penstock::server
