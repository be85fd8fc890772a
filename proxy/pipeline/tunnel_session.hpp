#pragma once

#include <memory>
#include <optional>

#include "proxy/pipeline/admit/credential_step.hpp"
#include "proxy/pipeline/relay/byte_relay.hpp"

namespace penstock::pipeline {

/// One connection under a protocol that is not HTTP. A Tunnel calls these in order, and admits it between the second
/// and `join`. It borrows its context and its client.
class TunnelSession : public Onlooker {
 public:
  /// Reads what the client opens with.
  virtual net::Task<Status> read_opening() = 0;
  /// The tool's rule that allows that. Called again after each reload.
  virtual Result<const policy::Rule*> rule_in(const policy::Tool& tool) const = 0;
  /// Set if the connection only serves one that is open already. It then goes to that one's address, whatever the
  /// limits say.
  virtual std::optional<IpAddress> follows_up() const = 0;
  /// Logs in, and the bytes that follow are relayed. For a follow-up, this is all.
  virtual net::Task<Status> join(upstream::Connection& server, const upstream::Target& target,
                                 CredentialStep& credential) = 0;
  /// Whether the client has said that it is done, so that how it hangs up does not matter.
  virtual bool has_said_goodbye() const = 0;
  /// Gives the client the error in the protocol's own form, if it can take one now. Call it at any point.
  virtual net::Task<> tell(const Error& error) = 0;

  /// Its opening is read only so that it can be told why not. Its client may have no tool, and its server no name.
  bool is_refused = false;
};

struct TunnelProtocol {
  std::string_view key;
  std::unique_ptr<TunnelSession> (*open)(RequestContext& context, net::Stream& client, const Authority& server);
  /// Whether a client that begins with these bytes speaks it.
  bool (*is_spoken_by)(std::string_view bytes);
};

}  // namespace penstock::pipeline
