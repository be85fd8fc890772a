#pragma once

#include <memory>

#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/tunnel.hpp"

namespace penstock::ingress {

/// A connection that is bound for one destination, from any way in: identifies, decides, and then either tunnels or
/// intercepts. It holds the `tunnel` record, which is written unless the records of requests inside stand for it.
class Opening {
 public:
  Opening(Context& context, pipeline::Arrival& arrival)
      : context_(context),
        arrival_(arrival),
        journal_(std::make_unique<pipeline::Journal>(context.services, arrival.client, audit::Event::tunnel)) {}

  pipeline::Journal& journal() { return *journal_; }
  bool is_tunnel() const { return tunnel_ != nullptr; }

  /// For a client that names its destination and waits for an answer. Sets the arrival's route. An error is the
  /// caller's to tell and to note.
  net::Task<Status> admit(Result<Authority> target);
  /// Once the client has been told that it is admitted.
  net::Task<> serve(net::Stream& stream);
  /// For a client that believes it has reached the destination. The route holds what its socket says of that.
  net::Task<> serve_unasked(net::Stream& stream, pipeline::Route route);

 private:
  net::Task<Status> decide(const policy::Tool& tool, Authority target);
  /// Waits for the client to speak, and reads its ClientHello if that is what comes. False if nothing can follow.
  net::Task<bool> listen(net::Stream& stream);
  /// Notes it if the tool may not reach the route's host at all. True if no HTTP is likely to follow either.
  net::Task<bool> refuse_early(const policy::Tool& tool, net::Stream& stream);
  /// With `enforce: false`, what no rule matches and is neither TLS nor HTTP gets a tunnel. True if this was such.
  net::Task<bool> carry_if_raw(net::Stream& stream);
  net::Task<> carry(net::Stream& stream);

  Context& context_;
  pipeline::Arrival& arrival_;
  // On the heap, so that an idle connection that carries requests holds neither.
  std::unique_ptr<pipeline::Journal> journal_;
  std::unique_ptr<pipeline::Tunnel> tunnel_;
  bool enforces_ = true;
};

}  // namespace penstock::ingress
