#pragma once

#include "proxy/pipeline/relay/meter.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::pipeline {

/// Sees what is relayed.
class Onlooker {
 public:
  virtual ~Onlooker() = default;
  virtual void sent_to(net::Peer peer, std::string_view bytes) = 0;
};

/// Moves bytes both ways unread, starting with what the streams' inputs hold, and passes on the end of each direction.
/// Succeeds once both have ended. Fails on a reset, when a budget runs out, or when nothing has moved for the idle
/// timeout.
net::Task<Status> relay_bytes(net::Stream& client, net::Stream& upstream, RequestContext& context, Meters meters,
                              Onlooker* onlooker = nullptr);

}  // namespace penstock::pipeline
