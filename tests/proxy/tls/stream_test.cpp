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

struct Spliced : ::testing::Test {
  TestLoop loop;
  testing::HandSocket sender;
  testing::HandSocket receiver;
  Stream from{sender.pair(), Peer::client};
  Stream to{receiver.pair(), Peer::upstream};
};

TEST_F(Spliced, BytesGoStraightOnAndTheEndIsLeftForFill) {
  Task<std::size_t> splicing = from.splice_to(to);
  sender.send("hello");
  sender.end_output();
  EXPECT_EQ(loop.run(std::move(splicing)), 5U);
  EXPECT_EQ(receiver.receive(), "hello");
  EXPECT_EQ(loop.run(from.splice_to(to)), 0U);
  EXPECT_EQ(loop.run(from.fill()), Input::end);
}

TEST_F(Spliced, NothingOvertakesWhatIsQueued) {
  to.write("first");
  sender.send("second");
  EXPECT_EQ(loop.run(from.splice_to(to)), 0U);
  EXPECT_EQ(receiver.receive(), "");
}

TEST_F(Spliced, WhatAFullPeerDoesNotTakeGoesToTheInputAndToNoOtherStream) {
  const std::string piece(30'000, 'x');
  std::size_t sent = 0;
  std::size_t spliced = 0;
  for (; from.input().empty(); sent += piece.size()) {
    sender.send(piece);
    spliced += loop.run(from.splice_to(to));
  }
  EXPECT_EQ(receiver.receive().size(), spliced);
  EXPECT_EQ(spliced + from.input().size(), sent);

  receiver.send("back");
  EXPECT_EQ(loop.run(to.splice_to(from)), 4U);
  EXPECT_EQ(sender.receive(), "back");
}

TEST_F(Spliced, APeerThatHasGoneFailsTheNextFlushAndRaisesNoSignal) {
  receiver.close();
  sender.send("hello");
  EXPECT_EQ(loop.run(from.splice_to(to)), 0U);
  to.write(from.input().view());
  EXPECT_EQ(loop.run(to.flush()).error().reason, Reason::upstream_failed);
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
