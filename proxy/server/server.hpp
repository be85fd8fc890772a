#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "certs/authority.hpp"
#include "policy/base/clock.hpp"
#include "policy/redaction/matcher.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/net/last_clients.hpp"
#include "proxy/net/task.hpp"
#include "proxy/server/options.hpp"

namespace penstock::server {

namespace handover {
struct State;
}

/// A running proxy: its listeners, its workers and all that they share. Destroying it stops it, revokes its grants
/// and flushes the log.
class Server {
 public:
  /// Nothing is served unless all of it can start. The clock must outlive the server.
  static Result<std::unique_ptr<Server>> start(policy::Policy policy, certs::CertificateAuthority authority,
                                               const Clock& clock, Options options = {});
  ~Server();

  struct Bound {
    Endpoint endpoint;  // With the real port.
    policy::Listener::Mode mode;
  };
  std::vector<Bound> listeners() const;
  /// The socket's path, or the address with the real port.
  std::optional<std::string> admin_address() const;
  std::optional<Endpoint> metrics_address() const;
  const std::vector<std::string>& warnings() const;
  /// With Options::sole_tool, the id of the grant that every client has.
  const std::string& standing_grant() const;
  /// Finds what the proxy would mask. Never null.
  std::shared_ptr<const redaction::Matcher> matcher() const;
  /// Asks each worker, and waits for that.
  net::LastClients last_clients() const;

  // The rest is for the supervisor's thread.

  /// Puts a policy in force, or else changes nothing. Either way it writes a record and a message.
  Status reload(Result<policy::Policy> loaded);
  /// Ends added rules whose time is up, frees the policies that no exchange uses any more, and looks after the CA. Call
  /// it now and then.
  void tidy();
  /// Stops accepting clients. Their connections close when they have nothing more to do.
  void drain();
  bool is_drained() const;
  Duration drain_timeout() const;

  // These are for upgrades, which handover/upgrades.hpp describes.

  handover::State state();
  audit::Log& log();
  /// All that it listens on, by the names that an Inheritance has for them.
  std::vector<std::pair<std::string, int>> sockets() const;
  /// Leaves new admin connections and DNS queries waiting in their sockets.
  net::Task<> pause_changes();
  void resume_changes();
  /// Starts serving, for a server that was started with an inheritance.
  void take_over();
  /// After `pause_changes`: drains, but leaves the sockets open and the grants live.
  void hand_over();

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace penstock::server
