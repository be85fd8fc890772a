#include "proxy/net/last_clients.hpp"

#include <poll.h>

#include "proxy/net/socket.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::net {
namespace {

struct ThisThread {
  static void post(const std::function<void()>& work) { work(); }
};

LastClients look(const std::vector<int>& listeners = {}) {
  ThisThread thread;
  return LastClients::of(thread, listeners, [] { return false; });
}

TEST(LastClients, OneThatWaitsInABacklogRemains) {
  testing::TestLoop loop;
  const Descriptor listener = *listen_on({*IpAddress::parse("127.0.0.1"), 0});
  EXPECT_FALSE(look({listener.get()}).remain);
  const Result<Descriptor> client = loop.run(connect_to(local_endpoint(listener.get())));
  pollfd arrival{listener.get(), POLLIN, 0};
  ASSERT_EQ(::poll(&arrival, 1, 10'000), 1);
  EXPECT_TRUE(look({listener.get()}).remain);
}

TEST(LastClients, EveryUploadCountsWhileItLives) {
  const Upload delivered([] { return Progress(); });
  {
    const Upload stalled([] { return Progress(0); }), moving([] { return Progress(7); });
    EXPECT_EQ(look().uploads, 7);
  }
  EXPECT_FALSE(look().uploads);
}

}  // namespace
}  // namespace penstock::net
