#pragma once

#include <memory>

#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::pipeline {

/// A connection under a `passthrough` or `tcp` rule, from any way in. It goes through the phases of a request in two
/// steps, between which the way in tells its client the outcome. All that it is given must outlive it.
class Tunnel {
 public:
  /// `rule` is the opaque rule that `decide_destination` allowed the target by.
  Tunnel(RequestContext& context, const policy::Rule& rule, Authority target)
      : context_(context), rule_(rule), target_(std::move(target)) {}

  /// All that needs no byte from the client: the host's secrets, the limits and, for `tcp`, the connection.
  net::Task<Status> open();
  /// The rest. Unless both directions end in order, each side's socket is left to close with a reset.
  net::Task<Status> carry(net::Stream& stream);

 private:
  net::Task<Status> check_server_name(net::Stream& stream);
  net::Task<Status> connect();

  RequestContext& context_;
  const policy::Rule& rule_;
  Authority target_;
  Admission admission_{context_};
  std::unique_ptr<net::Stream> upstream_;
};

}  // namespace penstock::pipeline
