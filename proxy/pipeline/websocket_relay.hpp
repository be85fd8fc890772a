#pragma once

#include "proxy/pipeline/relay.hpp"

namespace penstock::pipeline {

/// After the 101 has been queued for the client: carries frames both ways, each through its screen, to the end.
net::Task<Status> relay_websocket(const Passage& passage);

}  // namespace penstock::pipeline
