#include "proxy/pipeline/relay/send_queue.hpp"

#include <string>

#include "proxy/net/socket.hpp"
#include "tests/support/accept.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::pipeline {
namespace {

std::size_t fill(const Descriptor& socket) {
  const std::string piece(4096, 'x');
  std::size_t total = 0;
  for (ssize_t sent = 0; sent >= 0; sent = ::send(socket.get(), piece.data(), piece.size(), 0)) total += sent;
  return total;
}

TEST(SendQueue, IsDeepOnlyInBulkAndThenShowsThatItsPeerReads) {
  testing::TestLoop loop;
  const Descriptor listener = *net::listen_on(*Endpoint::parse("127.0.0.1:0"));
  const Descriptor socket = *loop.run(net::connect_to(net::local_endpoint(listener.get())));
  testing::HandSocket peer(testing::accept_now(listener));
  net::MemoryCharge memory;
  SendQueue queue(socket.get(), memory);

  queue.note_spliced(SendQueue::bulk - 1);
  const std::size_t while_short = fill(socket);
  EXPECT_FALSE(queue.has_moved());
  EXPECT_EQ(memory.size(), 0);
  queue.note_spliced(1);
  EXPECT_EQ(memory.size(), std::size_t{4} << 20U);
  const std::size_t more = fill(socket);
  EXPECT_GT(more, 128U * 1024);
  EXPECT_TRUE(queue.has_moved());

  std::size_t received = 0;
  while (received < while_short + more) received += peer.receive().size();
  EXPECT_TRUE(queue.has_moved());
}

}  // namespace
}  // namespace penstock::pipeline
