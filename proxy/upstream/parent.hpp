#pragma once

#include <optional>

#include "policy/base/secret.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::upstream {

/// The parent proxy with its login. Borrows the settings. Immutable, so one serves every worker.
struct Parent {
  const policy::ParentProxy& settings;
  std::optional<Secret> basic_login;  // USER:PASSWORD in base64.

  /// Sends CONNECT on a new connection to the parent. On success, the stream's input is the start of the tunnel.
  net::Task<Status> open_tunnel(net::Stream& stream, Authority destination) const;
  /// `connect_failed`, with the parent named.
  Error failure(std::string_view what) const;
};

}  // namespace penstock::upstream
