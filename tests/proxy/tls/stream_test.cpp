#include "proxy/tls/stream.hpp"

#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

using testing::TestLoop;

TEST(Stream, FlushWaitsForASlowReaderAndLosesNothing) {
  TestLoop loop;
  testing::HandSocket peer;
  Stream stream(peer.pair(), Peer::client);
  std::string sent;
  for (int line = 0; sent.size() < (4U << 20U); ++line) sent += std::to_string(line) + '\n';
  stream.write(sent);
  Task<Status> flushing = stream.flush();
  EXPECT_FALSE(flushing.done());
  std::string received;
  while (!flushing.done()) {
    received += peer.receive();
    loop.settle();
  }
  EXPECT_TRUE(flushing.result());
  EXPECT_TRUE(received + peer.receive() == sent);
}

TEST(Stream, QueuesMoreOnlyWhileItsPeerKeepsUp) {
  TestLoop loop;
  testing::HandSocket peer;
  Stream stream(peer.pair(), Peer::client);
  const std::string record(16 * 1024, 'x');
  const auto is_full_after_a_record = [&] {
    stream.write(record);
    const bool full = stream.full();
    EXPECT_TRUE(loop.run(stream.flush()));
    peer.receive();
    return full;
  };
  EXPECT_TRUE(is_full_after_a_record());
  for (int count = 0; count < 64; ++count) is_full_after_a_record();
  EXPECT_FALSE(is_full_after_a_record());

  stream.write(std::string(4U << 20U, 'x'));
  for (const Task<Status> flushing = stream.flush(); !flushing.done(); loop.settle()) peer.receive();
  peer.receive();
  EXPECT_TRUE(is_full_after_a_record());
}

TEST(Stream, SeesAnEndThatCameWithTheLastBytes) {
  TestLoop loop;
  testing::HandSocket peer;
  Stream stream(peer.pair(), Peer::client);
  Task<Input> first = stream.fill();
  peer.send("last");
  peer.end_output();
  EXPECT_EQ(loop.run(std::move(first)), Input::data);
  Task<Input> second = stream.fill();
  loop.settle();
  ASSERT_TRUE(second.done());
  EXPECT_EQ(second.result(), Input::end);
}

TEST(Stream, SeesBytesThatCameWhileNobodyWaited) {
  TestLoop loop;
  testing::HandSocket peer;
  Stream stream(peer.pair(), Peer::client);
  for (const std::string_view piece : {"a", "b", "c"}) {
    peer.send(piece);
    loop.settle();
    Task<Input> filling = stream.fill();
    loop.settle();
    EXPECT_TRUE(filling.done());
  }
  EXPECT_EQ(stream.input().view(), "abc");
}

TEST(Stream, BlamesThePeerThatWentAway) {
  TestLoop loop;
  testing::HandSocket peer;
  Stream stream(peer.pair(), Peer::upstream);
  peer.close();
  EXPECT_EQ(loop.run(stream.fill()), Input::end);
  stream.write("x");
  EXPECT_EQ(loop.run(stream.flush()).error().reason, Reason::upstream_failed);
}

}  // namespace
}  // namespace penstock::net
