#include "proxy/http/h1/client_side.hpp"

#include "tests/support/holder.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::http::h1 {
namespace {

using namespace std::chrono_literals;

class LastExchange : public ::testing::Test {
 protected:
  ClientSide& answer(std::string_view body_so_far) {
    peer.send("POST / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nContent-Length: 4\r\n\r\n");
    peer.send(body_so_far);
    loop.settle();
    ClientSide& client = *holder.clients.at(0);
    EXPECT_EQ(loop.run(client.body().read())->text(), body_so_far);
    ResponseHead head;
    head.status = 200;
    head.has_body = true;
    head.content_length = 2;
    client.send_head(head);
    client.write("ok");
    return client;
  }

  testing::TestLoop loop;
  testing::HandSocket peer;
  testing::Holder holder;
  net::Stream stream{peer.pair(), net::Peer::client};
  net::Task<Ending> serving = serve_client(stream, holder, 10min);
};

TEST_F(LastExchange, EndsTheConnectionWithItsLastBytesAndStillLingers) {
  ClientSide& client = answer("body");
  ASSERT_TRUE(loop.run(client.flush()));
  EXPECT_FALSE(peer.has_ended());
  client.finish({});
  ASSERT_TRUE(loop.run(client.flush()));
  EXPECT_TRUE(peer.has_ended());

  holder.release.notify();
  loop.settle();
  EXPECT_FALSE(serving.done());
  peer.close();
  loop.settle();
  EXPECT_TRUE(serving.done());
}

TEST_F(LastExchange, LeavesTheConnectionOpenWhileTheRequestIsStillArriving) {
  ClientSide& client = answer("bo");
  client.finish({});
  ASSERT_TRUE(loop.run(client.flush()));
  EXPECT_TRUE(peer.receive().ends_with("ok"));
  EXPECT_FALSE(peer.has_ended());
  peer.send("dy");
  EXPECT_EQ(loop.run(client.body().read())->text(), "dy");
}

}  // namespace
}  // namespace penstock::http::h1
