#pragma once

#include <memory>

#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/tunnel_session.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::pipeline {

/// A connection under a `passthrough` or `tcp` rule, or one with a tunnel's protocol, from any way in. It goes through
/// the phases of a request in two steps, between which the way in tells its client the outcome. All that it is given
/// must outlive it.
class Tunnel {
 public:
  /// `rule` is the opaque rule that `decide_destination` allowed the target by.
  Tunnel(RequestContext& context, const policy::Rule& rule, Authority target)
      : context_(context), rule_(rule), target_(std::move(target)) {}

  /// All that needs no byte from the client: the host's secrets, the limits and, for `tcp`, the connection. A
  /// protocol's rule depends on what the client opens with, so all of that waits.
  net::Task<Status> open();
  /// The rest. Unless both directions end in order, each side's socket is left to close with a reset.
  net::Task<Status> carry(net::Stream& stream);

 private:
  net::Task<Status> check_server_name(net::Stream& stream);
  net::Task<Status> admit(const policy::Rule& rule, bool takes_limits);
  net::Task<Status> connect(const upstream::Target& target);
  net::Task<Status> carry_session(net::Stream& stream);
  net::Task<Status> run_session(net::Stream& stream);

  RequestContext& context_;
  const policy::Rule& rule_;
  Authority target_;
  Admission admission_{context_};
  CredentialStep credential_{context_};
  std::optional<upstream::Connection> upstream_;
  std::unique_ptr<TunnelSession> session_;
};

/// If the client's first bytes are those of a tunnel's protocol, gives it the error in that protocol's form.
net::Task<bool> tell_in_its_own_protocol(RequestContext& context, net::Stream& client, const Authority& server,
                                         Error error);

}  // namespace penstock::pipeline
