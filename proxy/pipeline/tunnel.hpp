#pragma once

#include <memory>

#include "proxy/net/stream.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/permit.hpp"

namespace penstock::pipeline {

/// A connection under a `passthrough` or `tcp` rule, from any way in. It goes through the phases of a request in two
/// steps, between which the way in tells its client the outcome. All that it is given must outlive it.
class Tunnel {
 public:
  /// `rule` is the opaque rule that `decide_destination` allowed the target by.
  Tunnel(Services& services, const Client& client, const policy::Tool& tool, const policy::Rule& rule, Authority target,
         Journal& journal)
      : services_(services), client_(client), tool_(tool), rule_(rule), target_(std::move(target)), journal_(journal) {}

  /// All that needs no byte from the client: the host's secrets, the limits and, for `tcp`, the connection.
  net::Task<Status> open();
  /// The rest. Unless both directions end in order, each side's socket is left to close with a reset.
  net::Task<Status> carry(net::Stream& stream);

 private:
  net::Task<Status> check_server_name(net::Stream& stream);
  net::Task<Status> connect();

  Services& services_;
  const Client& client_;
  const policy::Tool& tool_;
  const policy::Rule& rule_;
  Authority target_;
  Journal& journal_;
  Permit permit_{services_, client_, journal_};
  Admission admission_;
  std::unique_ptr<net::Stream> upstream_;
};

}  // namespace penstock::pipeline
