#pragma once

#include "proxy/tls/client_hello.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::pipeline {

/// Waits 10 seconds at most for a whole ClientHello, and leaves it in the stream's input.
net::Task<Result<net::ClientHello>> read_hello(net::Stream& stream);

}  // namespace penstock::pipeline
