#pragma once

#include <map>
#include <memory>
#include <span>

#include "policy/decide/identify.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/audit/write/log.hpp"
#include "proxy/credentials/store.hpp"
#include "proxy/grants/table.hpp"
#include "proxy/limits/limiter.hpp"
#include "proxy/pipeline/admit/grant_binding.hpp"
#include "proxy/pipeline/admit/memory_binding.hpp"
#include "proxy/pipeline/record/open_exchanges.hpp"
#include "proxy/pipeline/refused.hpp"
#include "proxy/upstream/pool.hpp"

namespace penstock::protocols {
class StandInDirectory;
}

namespace penstock::policy {
class RuleChooser;
}

namespace penstock::approvals {
class Queue;
}

namespace penstock::pipeline {

class ProtocolCheck;
struct Program;
struct TunnelProtocol;

/// Says what made the connection of an accepted socket, if that is known. Safe on any thread.
using Attributor = std::function<std::optional<Program>(int socket)>;

/// A policy and what is derived from it. An exchange sees one snapshot from start to end. Safe on any thread.
struct Snapshot {
  const policy::Policy& policy;
  const policy::ToolIdentifier& identifier;
  credentials::Store& credentials;
  // Tools with the rules that were added while the proxy ran: by name, and for one grant alone by its id.
  using Amended = std::map<std::string, std::shared_ptr<const policy::Tool>, std::less<>>;
  Amended by_tool;
  Amended by_grant;

  /// The rules in force for a client of one of the policy's tools.
  const policy::Tool& amended(const policy::Tool& tool, std::string_view grant) const {
    if (const auto own = by_grant.find(grant); own != by_grant.end()) return *own->second;
    const auto shared = by_tool.find(tool.name);
    return shared != by_tool.end() ? *shared->second : tool;
  }
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// What one worker's exchanges use. It outlives them all.
struct Services {
  SnapshotPtr snapshot;  // The one in force. An exchange keeps the one that it began with.
  audit::Log& log;
  limits::Limiter& limiter;
  redaction::KnownSecrets::View secrets;
  upstream::Pool& pool;
  const grants::Table& grants;
  net::MemoryBudget& memory;
  RefusalObserver on_refusal;       // May be empty.
  grants::GrantPtr standing_grant;  // If set, every client has it.
  /// Sees the record of each exchange that ends. May be empty.
  std::function<void(const audit::Record&)> on_record;
  approvals::Queue* approvals = nullptr;         // Null: nobody can be asked.
  const policy::RuleChooser* chooser = nullptr;  // Likewise.
  /// From proxy/protocols, which lies above the pipeline. It may be null only if no rule has a protocol's key.
  std::unique_ptr<ProtocolCheck> (*make_check)(policy::BindingRules rules, const http::RequestHead& request) = nullptr;
  protocols::StandInDirectory* stand_ins = nullptr;         // Likewise.
  std::span<const TunnelProtocol* const> tunnel_protocols;  // From there too.
  /// Completes TLS with a client, as that host. From proxy/ingress, and needed only by those protocols.
  std::function<net::Task<Status>(net::Stream& client, const Host& host)> accept_tls;
  Attributor attribute;  // May be empty.
  /// Running exchanges are judged again: the policy has changed, or the minute, or a grant was frozen.
  net::Signal reloaded;
  GrantBindings grant_bindings;
  MemoryBindings memory_bindings;
  OpenExchanges open_exchanges;
  /// Exchanges that are cancelled from now on are not the client's doing.
  bool stopping = false;
  /// The drain is for a new process that has taken over.
  bool is_handing_over = false;
};

}  // namespace penstock::pipeline
