#include <gmock/gmock.h>
#include <malloc.h>

#include "proxy/http/grpc.hpp"
#include "proxy/http/h2/client_side.hpp"
#include "proxy/http/h2/flood_guard.hpp"
#include "proxy/http/h2/upstream_side.hpp"
#include "tests/support/holder.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::http::h2 {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

net::Task<std::shared_ptr<UpstreamConnection>> no_other() { co_return nullptr; }

/// Our upstream side talking to our client side.
class BackToBack : public ::testing::Test {
 protected:
  BackToBack() {
    request.method = "POST";
    request.host = "a.test";
    request.target = "/";
    request.has_body = true;
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    stream.emplace(Descriptor(ends[0]), net::Peer::client);
    serving = serve_client(*stream, holder, 10min);
    connection = UpstreamConnection::start(std::make_unique<net::Stream>(Descriptor(ends[1]), net::Peer::upstream));
    loop.settle();
  }

  /// How much of an endless response waits for a reader that takes nothing.
  std::size_t held_unread(bool is_wide) {
    const auto side = open();
    ResponseHead head;
    head.status = 200;
    head.has_body = true;
    holder.clients.back()->send_head(head);
    holder.clients.back()->write(std::string(2U << 20U, 'x'));
    if (is_wide) side->body().widen(wide_window);
    loop.settle();
    for (std::size_t held = 0;;) {
      net::Task<Result<Chunk>> reading = side->body().read();
      if (!reading.done()) return held;
      held += reading.result()->data.size();
    }
  }

  std::unique_ptr<UpstreamSide> open() {
    std::unique_ptr<UpstreamSide> side = connection->open(no_other);
    side->send_head(request);
    loop.settle();
    return side;
  }

  testing::TestLoop loop;
  RequestHead request;
  testing::Holder holder;
  std::optional<net::Stream> stream;
  std::optional<net::Task<>> serving;
  std::shared_ptr<UpstreamConnection> connection;
};

TEST_F(BackToBack, AnUnreadBodyStopsItsSenderAndNoOther) {
  const auto stalled = open();
  stalled->write(std::string(1U << 20U, 'x'));
  net::Task<Status> sending = stalled->flush();
  loop.settle();
  EXPECT_FALSE(sending.done());

  const auto other = open();
  other->write("hello");
  EXPECT_EQ(loop.run(holder.clients[1]->body().read())->text(), "hello");

  std::size_t size = 0;
  while (size < 1U << 20U) size += loop.run(holder.clients[0]->body().read())->data.size();
  EXPECT_TRUE(loop.run(std::move(sending)));
}

TEST_F(BackToBack, AWindowIsNarrowUntilItIsWidened) {
  EXPECT_EQ(held_unread(false), 64U * 1024);
  EXPECT_EQ(held_unread(true), 512U * 1024);
}

TEST_F(BackToBack, OnlyADistantPeerHasUseForAWindowThatIsWiderStill) {
  const auto useful_at = [&](Duration round_trip) {
    testing::HandSocket server;
    const auto far = UpstreamConnection::start(std::make_unique<net::Stream>(server.pair(), net::Peer::upstream));
    loop.advance(round_trip);
    server.send("\0\0\0\4\0\0\0\0\0"s + "\0\0\0\4\1\0\0\0\0"s);  // Its settings, and its answer to ours.
    const auto side = far->open(no_other);
    side->send_head(request);
    loop.settle();
    return side->body().useful_window();
  };
  EXPECT_EQ(useful_at(1ms), wide_window);
  EXPECT_EQ(useful_at(5ms), 2'000'000);
  EXPECT_EQ(useful_at(1s), 8 << 20);
}

TEST_F(BackToBack, AnAnsweredStreamDoesNotKeepWhatItHasSent) {
  constexpr std::size_t count = 50;
  const std::string prompt(40'000, 'x');
  std::vector<std::unique_ptr<UpstreamSide>> sides;
  const std::size_t before = mallinfo2().uordblks;
  while (sides.size() < count) {
    UpstreamSide& side = *sides.emplace_back(open());
    ClientSide& client = *holder.clients.back();
    side.write(prompt);
    side.finish({});
    for (bool last = false; !last;) last = loop.run(client.body().read())->last;
    ResponseHead head;
    head.status = 200;
    head.has_body = true;
    client.send_head(head);
    ASSERT_TRUE(loop.run(side.read_head()));
  }
  EXPECT_LT(mallinfo2().uordblks, before + count * prompt.size());
}

TEST_F(BackToBack, ResetStreamsGiveTheirWindowBack) {
  // Together these are more than the connection's window.
  for (int count = 0; count < 300; ++count) {
    const auto side = open();
    side->write(std::string(70'000, 'x'));
    ASSERT_TRUE(loop.run(side->flush())) << count;
  }
}

TEST_F(BackToBack, ThePeersLimitOnStreamsIsKept) {
  std::vector<std::unique_ptr<UpstreamSide>> sides;
  while (connection->has_room()) sides.push_back(open());
  EXPECT_EQ(holder.clients.size(), 256U);
  sides.pop_back();
  EXPECT_TRUE(connection->has_room());
}

TEST_F(BackToBack, AHeadOverTheLimitIsRejectedAlone) {
  request.fields.add("a", std::string(40'000, 'x'));
  request.fields.add("b", std::string(40'000, 'x'));
  open();
  ASSERT_EQ(holder.rejected.size(), 1U);
  EXPECT_EQ(holder.rejected[0].status, 431);
  EXPECT_FALSE(connection->is_spent());
}

TEST_F(BackToBack, AConnectionIsClosedOnlyWhenIdle) {
  auto side = open();
  loop.advance(25min);
  EXPECT_FALSE(connection->is_spent());
  side.reset();
  loop.advance(10min);
  loop.advance(1s);
  EXPECT_TRUE(serving->done());
}

TEST(FloodGuard, ForgivesWithTimeAndWithWork) {
  const nghttp2_frame_hd ping{8, 0, NGHTTP2_PING};
  Instant now;
  FloodGuard guard(net::Peer::client, now);
  const auto floods = [&](std::int64_t count) {
    while (count-- > 0) guard.note_received(ping);
    return guard.is_flooded(now);
  };
  EXPECT_FALSE(floods(FloodGuard::burst));
  now += 1s;
  EXPECT_FALSE(floods(0));
  EXPECT_FALSE(floods(FloodGuard::per_second));
  guard.note_sent({.hd = {0, 1, NGHTTP2_DATA}});
  EXPECT_FALSE(floods(4));
  EXPECT_TRUE(floods(1));
}

TEST(FloodGuard, CountsTheResetsThatAPeerProvokes) {
  FloodGuard guard(net::Peer::client, Instant());
  const auto floods = [&](std::uint32_t error_code) {
    const nghttp2_frame reset{.rst_stream = {{4, 1, NGHTTP2_RST_STREAM}, error_code}};
    for (std::int64_t count = 0; count <= FloodGuard::burst; ++count) guard.note_sent(reset);
    return guard.is_flooded(Instant());
  };
  EXPECT_FALSE(floods(NGHTTP2_NO_ERROR));
  EXPECT_TRUE(floods(NGHTTP2_PROTOCOL_ERROR));
}

TEST(GrpcFraming, KnowsWhereMessagesEndHoweverTheyAreCut) {
  const std::string body = "\1\0\0\1\2"s + std::string(258, 'x') + "\0\0\0\0\0"s;
  GrpcFraming framing;
  for (std::size_t size = 1; size <= body.size(); ++size) {
    framing.advance(body.substr(size - 1, 1));
    GrpcFraming at_once;
    at_once.advance(body.substr(0, size));
    EXPECT_EQ(framing.is_between_messages(), size == 263 || size == body.size()) << size;
    EXPECT_EQ(at_once.is_between_messages(), framing.is_between_messages()) << size;
  }
}

}  // namespace
}  // namespace penstock::http::h2
