#include "proxy/server/accepting.hpp"

#include <cerrno>

#include "proxy/net/deadline.hpp"
#include "proxy/net/watch.hpp"

namespace penstock::server {
namespace {

// Out of descriptors or memory, accept would fail again at once. Clients wait in the backlog meanwhile.
constexpr Duration pause_after_failed_accept = std::chrono::milliseconds(50);
constexpr int accepts_per_turn = 64;

}  // namespace

net::Task<> accept_each(int listener, std::function<void(net::Accepted)> take) {
  for (net::Watch watch(listener);;) {
    co_await watch.readable();
    for (int count = 0; count < accepts_per_turn; ++count) {
      std::optional<net::Accepted> accepted = net::accept_from(listener);
      if (!accepted) {
        if (errno != EAGAIN && errno != ECONNABORTED) co_await net::sleep_for(pause_after_failed_accept);
        break;
      }
      take(std::move(*accepted));
    }
  }
}

}  // namespace penstock::server
