#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "policy/rules/policy.hpp"
#include "proxy/dns/name_table.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::dns {

/// Answers one listener's queries from the table alone: nothing is looked up or forwarded. Borrows both.
struct Responder {
  /// Empty for silence.
  std::optional<std::string> reply_to(std::string_view message, const IpAddress& client) const;

  NameTable& names;
  const policy::Listener& listener;
  /// The listener is inside one sandbox, so all its clients are one, whatever addresses they give themselves.
  bool one_sandbox = false;
  /// Says which names do not exist. Empty: all do.
  std::function<bool(const Host&)> is_missing;
};

/// A UDP socket for `serve_datagrams`.
Result<Descriptor> bind_datagrams(const Endpoint& endpoint);
/// Makes a UDP socket say which address each query was sent to.
void report_destinations(int socket);

/// Never ends. The socket must outlive the task.
net::Task<> serve_datagrams(Responder responder, int socket);
/// Until the client closes, falls silent or sends what is not a query.
net::Task<> serve_stream(Responder responder, net::Stream& stream, IpAddress client);

}  // namespace penstock::dns
