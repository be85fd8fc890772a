#include "proxy/net/wire.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/net/socket.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

TEST(Wire, AConnectionThatTimedOutWhileSendingHasNotEndedInOrder) {
  testing::TestLoop loop;
  const Result<Descriptor> never_reads = listen_on({*IpAddress::parse("127.0.0.1"), 0});
  ASSERT_TRUE(never_reads);
  Result<Descriptor> socket = loop.run(connect_to(local_endpoint(never_reads->get())));
  ASSERT_TRUE(socket);
  const unsigned milliseconds = 1;
  ASSERT_EQ(::setsockopt(socket->get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds), 0);
  Wire wire(std::move(*socket));
  std::string block(64 * 1024, 'x');
  do {
    wire.output().append(block);
  } while (loop.run(wire.send()));
  EXPECT_EQ(wire.error_number(), ETIMEDOUT);
  EXPECT_EQ(wire.receive(block).outcome, Input::failed);
}

}  // namespace
}  // namespace penstock::net
