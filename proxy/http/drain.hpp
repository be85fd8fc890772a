#pragma once

#include "proxy/net/deadline.hpp"
#include "proxy/tls/stream.hpp"

// Draining is a state of the calling thread: its client connections finish what they are doing, and then close.
namespace penstock::http {

/// A request that is already on its way when a drain begins has this long to arrive.
inline constexpr Duration drain_grace = std::chrono::milliseconds(500);
/// The same where another process has taken over, so that there is no hurry.
inline constexpr Duration slow_drain_grace = std::chrono::seconds(5);

void begin_drain();
void begin_slow_drain();
bool is_draining();
/// Ends once the drain has begun.
net::Task<> draining();

/// Waits for a client that is between requests. Empty once the deadline has passed, which a drain brings forward.
net::Task<std::optional<net::Input>> await_client(net::Stream& stream, net::Deadline& deadline);
net::Task<std::optional<net::Input>> await_client(net::Stream& stream, Duration limit);

}  // namespace penstock::http
