#pragma once

#include <string>

#include "policy/base/secret.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::pipeline::postgres {

struct Greeting {
  std::string messages;    // What the client is to see of the login, up to ReadyForQuery.
  std::string cancel_key;  // Empty if the server gave none.
};

/// Asks the server for TLS, and leaves the stream ready for the handshake.
net::Task<Status> ask_for_tls(net::Stream& server);

/// Sends a start-up packet and logs in. `password` may be null. It is never sent, nor a hash that could stand for it.
/// Fails with `credential_unavailable` if the server refuses the login. `state` gets the SQLSTATE of its error.
net::Task<Result<Greeting>> log_in(net::Stream& server, std::string startup, const Secret* password,
                                   std::string& state);

}  // namespace penstock::pipeline::postgres
