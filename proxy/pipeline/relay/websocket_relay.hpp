#pragma once

#include "proxy/pipeline/relay/relay.hpp"

namespace penstock::pipeline {

/// After the 101 has been queued for the client: carries frames both ways, each through its filter, to the end.
net::Task<Status> relay_websocket(const RelayParts& parts);

}  // namespace penstock::pipeline
