#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/dns/name_table.hpp"
#include "proxy/pipeline/services.hpp"
#include "proxy/tls/context.hpp"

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
  /// Counts a further HTTP/2 stream against its client for as long as the result is held. If empty, none is counted.
  std::function<Result<std::shared_ptr<const void>>(const IpAddress&)> admit_stream;

  Duration idle_timeout() const { return services.snapshot->policy.upstream.timeouts.idle; }
};

}  // namespace penstock::ingress
