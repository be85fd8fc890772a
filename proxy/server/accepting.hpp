#pragma once

#include <functional>

#include "proxy/net/socket.hpp"

namespace penstock::server {

/// Hands over each connection of a listening socket, until cancelled.
net::Task<> accept_each(int listener, std::function<void(net::Accepted)> take);

}  // namespace penstock::server
