#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/ingress/dns/name_table.hpp"
#include "proxy/net/tls_context.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::ingress {

/// What one worker's connections use. It outlives them all.
struct Context {
  pipeline::Services& services;
  certs::LeafCache& leaves;
  const net::ClientTls& tls;
  dns::NameTable* names = nullptr;  // Null without a DNS listener.
  credentials::Store::Report report = credentials::report_on_stderr;
  /// Hints to the operator are spaced out, or a client could flood them.
  Instant next_hint = Instant::min();

  Duration idle_timeout() const { return services.snapshot->policy.upstream.timeouts.idle; }
};

}  // namespace penstock::ingress
