#include "proxy/net/socket.hpp"

#include <cerrno>
#include <utility>

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/test_loop.hpp"

namespace {
bool abort_next_accept = false;
}  // namespace

// Linux seldom reports an aborted connection, so this stands in for libc's function.
extern "C" int accept4(int listener, sockaddr* address, socklen_t* size, int flags) {
  const int socket = static_cast<int>(::syscall(SYS_accept4, listener, address, size, flags));
  if (socket < 0 || !std::exchange(abort_next_accept, false)) return socket;
  ::close(socket);
  errno = ECONNABORTED;
  return -1;
}

namespace penstock::net {
namespace {

TEST(Accepting, AnAbortedConnectionDoesNotBlockTheLoop) {
  testing::TestLoop loop;
  const Descriptor listener = *listen_on({*IpAddress::parse("127.0.0.1"), 0});
  int accepted = 0;
  const Task<> accepting = accept_each(listener.get(), [&](Accepted /*connection*/) { ++accepted; });
  abort_next_accept = true;
  for (const int expected : {0, 1}) {
    const Result<Descriptor> client = loop.run(connect_to(local_endpoint(listener.get())));
    ASSERT_TRUE(client);
    loop.settle();
    EXPECT_EQ(accepted, expected);
  }
}

}  // namespace
}  // namespace penstock::net
