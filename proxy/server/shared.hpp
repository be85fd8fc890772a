#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/admin/webhook.hpp"
#include "proxy/dns/name_table.hpp"
#include "proxy/pipeline/services.hpp"
#include "proxy/server/connection_limiter.hpp"
#include "proxy/tls/context.hpp"

namespace penstock::server {

/// What all workers have in common. The Server owns it all; each part is safe on any thread.
struct Shared {
  const Clock& clock;
  pipeline::SnapshotPtr snapshot;
  const redaction::KnownSecrets& secrets;
  audit::Log& log;
  limits::Limiter& limiter;
  const grants::Table& grants;
  grants::GrantPtr standing_grant;  // Null unless every client has one grant.
  certs::LeafCache& leaves;
  const net::ClientTls& client_tls;
  const net::UpstreamTls& upstream_tls;
  const upstream::AddressCheck& address_check;
  const upstream::Parent* parent;  // Null if there is none.
  dns::NameTable* names;           // Likewise.
  pipeline::RefusalObserver on_refusal;
  std::function<void(const audit::Record&)> on_record;
  credentials::Store::Report report;
  Webhook& webhook;
  approvals::Queue* approvals;  // Null if nobody can be asked.
  const policy::RuleChooser& chooser;
  ConnectionLimiter& connections;
  net::MemoryBudget& memory;
  protocols::StandInDirectory& stand_ins;
  pipeline::Attributor attribute;  // May be empty.
};

}  // namespace penstock::server
