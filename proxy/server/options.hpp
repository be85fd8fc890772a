#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/steering/supervisor.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/refused.hpp"
#include "proxy/pipeline/services.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::server {

namespace handover {
class Inheritance;
class Relay;
}  // namespace handover

/// The bound sockets of one listener.
struct ListenerSockets {
  Descriptor tcp;
  Descriptor udp;  // For `mode: dns` alone.
};

/// Options for a program that embeds the proxy. Until the Server is destroyed, any of its threads may call the
/// functions, several at once. They must not block.
struct Options {
  /// Sockets from one sandbox's network namespace, one entry for each of the policy's listeners, in order. Empty: the
  /// proxy binds its own. Their addresses mean nothing in the proxy's namespace, so the address check does not take
  /// them for the proxy's own, and their clients match no uid. A listener's `from` and `tool` still hold.
  std::vector<ListenerSockets> sockets;
  /// Sees each record whose decision is `deny`.
  pipeline::RefusalObserver on_refusal;
  /// Sees the record of each exchange that ends.
  std::function<void(const audit::Record&)> on_record;
  /// Takes each message that would go to stderr, masked, without "penstock: " or a newline.
  std::function<void(const std::string&)> report;
  /// If set, the server is one task: every client has one grant for this tool, and `server.admin` and metrics are
  /// ignored.
  std::optional<std::string> sole_tool;
  /// With `sole_tool`. If the policy has other tools too, a connection that it does not know is refused.
  pipeline::Attributor attribute;
  /// With `sole_tool`: the id by which `penstock allow` and its like find the run's admin API. Empty: it has none.
  std::string run;
  /// With `sole_tool`: called when the grant ends.
  std::function<void()> on_cut;
  /// Whether the counts of long limits are kept in the state directory.
  bool keeps_counts = false;
  /// An admin API needs one. It must outlive the Server.
  Supervisor* supervisor = nullptr;
  /// Reads the CA again, for a reload or a renewal. Empty: the CA never changes. Only the thread that reloads calls it.
  CaOpener reopen_ca;
  /// Sees each policy as it comes into force, on the thread that reloads. May be empty.
  std::function<void(const policy::Policy&)> on_policy;
  /// Called once by Server::start, when the sockets are bound and no thread has been started. An error ends the start.
  std::function<Status()> confine;
  /// From the process that this one takes over from. With it, nothing is served until Server::take_over.
  handover::Inheritance* inheritance = nullptr;
  /// Hears of changes to grants and added rules. It must outlive the Server.
  handover::Relay* relay = nullptr;
};

}  // namespace penstock::server
