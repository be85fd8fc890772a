#include "proxy/net/last_clients.hpp"

#include <algorithm>

#include "proxy/net/deadline.hpp"
#include "proxy/os/poll_now.hpp"

namespace penstock::net {
namespace {

bool has_backlog(int listener) { return poll_now(listener, POLLIN) != 0; }

}  // namespace

Task<> LastClients::watch(LastClients clients, std::shared_ptr<std::promise<void>> gone) {
  while (clients.is_serving() || std::ranges::any_of(clients.listeners, has_backlog))
    co_await sleep_for(std::chrono::milliseconds(1));
  gone->set_value();
}

}  // namespace penstock::net
