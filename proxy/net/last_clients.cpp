#include "proxy/net/last_clients.hpp"

#include <algorithm>

#include "proxy/os/poll_now.hpp"

namespace penstock::net {

LastClients LastClients::of_this_thread(const std::vector<int>& listeners, bool is_serving) {
  const auto has_backlog = [](int listener) { return poll_now(listener, POLLIN) != 0; };
  return {is_serving || std::ranges::any_of(listeners, has_backlog), Upload::progress_on_this_thread()};
}

}  // namespace penstock::net
