#pragma once

#include <memory>

#include "proxy/pipeline/tunnel.hpp"

namespace penstock::pipeline {

/// A connection that is bound for one destination, from any way in. It identifies the client and decides, and then
/// either carries a tunnel or leaves the connection to be intercepted. Its context has the `tunnel` record.
class Opening {
 public:
  Opening(Services& services, Arrival& arrival)
      : arrival_(arrival), context_(std::make_unique<RequestContext>(services, arrival.client, audit::Event::tunnel)) {}

  RequestContext& context() { return *context_; }
  /// For the interceptor, whose first request's record stands in for this one.
  std::unique_ptr<RequestContext> take_context() { return std::move(context_); }
  bool is_tunnel() const { return tunnel_ != nullptr; }

  /// For a client that names its destination and waits for an answer. Sets the arrival's route. An error is the
  /// caller's to tell and to note.
  net::Task<Status> admit(Result<Authority> target);
  /// Call this after telling the client that it is admitted. True if the connection is now to be intercepted.
  net::Task<bool> serve(net::Stream& stream);
  /// `serve` for a transparent client, which sends no CONNECT. The route holds its socket's original destination.
  net::Task<bool> serve_unasked(net::Stream& stream, Route route);

 private:
  net::Task<Status> decide(const policy::Tool& tool, Authority target);
  /// Waits for the client to speak, and reads its ClientHello if that is what comes. False if nothing can follow.
  net::Task<bool> listen(net::Stream& stream);
  /// Ends a connection to an unknown synthetic address whose client waits for the server to speak. True if it did.
  net::Task<bool> refuse_if_stale_and_silent(net::Stream& stream);
  /// Records a refusal if the tool may not reach the route's host at all. True if that has ended the connection.
  net::Task<bool> refuse_early(const policy::Tool& tool, net::Stream& stream);
  /// With `ask`, has a person decide on a connection that matches no rule and is neither TLS nor HTTP. True if it was
  /// such a one.
  net::Task<bool> ask_if_raw(net::Stream& stream);
  /// With `enforce: false`, tunnels a connection that matches no rule and is neither TLS nor HTTP. True if it did.
  net::Task<bool> carry_if_raw(net::Stream& stream);
  /// Carries the tunnel if it has opened, and if not, tells the client or resets the connection.
  net::Task<> carry(net::Stream& stream, Status opened = {});

  Arrival& arrival_;
  // On the heap, so that an idle connection that carries requests holds neither.
  std::unique_ptr<RequestContext> context_;
  std::unique_ptr<Tunnel> tunnel_;
  bool enforces_ = true;
};

}  // namespace penstock::pipeline
