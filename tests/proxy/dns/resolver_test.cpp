#include "proxy/dns/resolver.hpp"

#include <gmock/gmock.h>

#include "proxy/net/socket.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;

/// A resolver whose one server is this test. `known.test` is 127.0.0.9 for 60 s; no other name exists.
class ResolverTest : public ::testing::Test {
 protected:
  ResolverTest() {
    SocketAddress address(*Endpoint::parse("127.0.0.1:0"));
    EXPECT_EQ(::bind(server.get(), address.get(), address.size), 0);
    ::setenv("LOCALDOMAIN", "search.test", 1);
    const std::array servers{local_endpoint(server.get())};
    resolver.emplace(*DnsClient::create(servers));
  }

  void answer_queries() {
    constexpr std::size_t header_size = 12;
    std::array<char, 512> block{};
    SocketAddress peer;
    for (ssize_t size = 0;
         (size = ::recvfrom(server.get(), block.data(), block.size(), 0, peer.get(), &peer.size)) > 0;) {
      const std::string name(block.data() + header_size);
      std::string reply(block.data(), header_size + name.size() + 5);
      const bool wants_v4 = reply[reply.size() - 3] == 1;
      const bool known = name == "\x05known\x04test";
      if (wants_v4) asked.push_back(name);
      reply.replace(2, 10, "\x81\x80\0\1\0\0\0\0\0\0"s);
      if (!known) reply[3] = '\x83';
      if (known && wants_v4) {
        reply[7] = 1;
        reply += "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\x09"s;
      }
      ::sendto(server.get(), reply.data(), reply.size(), 0, peer.get(), peer.size);
    }
  }

  Result<std::vector<IpAddress>> resolve(const Host& host) {
    auto lookup = resolver->resolve(host);
    while (!lookup.done()) {
      answer_queries();
      loop.settle();
    }
    return lookup.result();
  }

  testing::TestLoop loop;
  Descriptor server{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
  std::optional<Resolver> resolver;
  std::vector<std::string> asked;
  const Host known_host = *Host::parse("known.test");
};

TEST_F(ResolverTest, KeepsAnAnswerForItsTimeToLive) {
  EXPECT_THAT(*resolve(known_host), ElementsAre(*IpAddress::parse("127.0.0.9")));
  loop.advance(59s);
  EXPECT_TRUE(resolve(known_host));
  EXPECT_EQ(asked.size(), 1U);
  loop.advance(1s);
  EXPECT_TRUE(resolve(known_host));
  EXPECT_EQ(asked.size(), 2U);
}

TEST_F(ResolverTest, SharesOneQueryEvenIfItsStarterLeaves) {
  {
    const auto abandoned = resolver->resolve(known_host);
  }
  EXPECT_TRUE(resolve(known_host));
  EXPECT_EQ(asked.size(), 1U);
}

TEST_F(ResolverTest, AsksForExactlyTheNameAndKeepsNoFailure) {
  const Host missing = *Host::parse("missing");
  EXPECT_EQ(resolve(missing).error().reason, Reason::dns_failed);
  EXPECT_FALSE(resolve(missing));
  EXPECT_THAT(asked, ElementsAre("\x07missing", "\x07missing"));
}

TEST_F(ResolverTest, AsksNothingAboutAnAddress) {
  EXPECT_THAT(*resolve(*Host::parse("::1")), ElementsAre(*IpAddress::parse("::1")));
  EXPECT_TRUE(asked.empty());
}

}  // namespace
}  // namespace penstock::net
