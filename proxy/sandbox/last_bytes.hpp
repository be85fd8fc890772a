#pragma once

#include <functional>
#include <string>

#include "policy/base/clock.hpp"
#include "proxy/net/last_clients.hpp"

namespace penstock::sandbox {

/// What was done with the connections that a command left open.
struct LastBytes {
  std::string notice;  // Empty if they all finished.
  int signal = 0;      // What ended the wait, if a signal did.
};

/// Waits, after a command has exited, until `look` finds no client, or nothing has got through for too long. A wait of
/// over a second calls `announce`, and a blocked signal that would end the process then ends it.
LastBytes await_last_bytes(const Clock& clock, const std::function<net::LastClients()>& look,
                           const std::function<void(std::string_view)>& announce);

}  // namespace penstock::sandbox
