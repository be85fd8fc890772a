#pragma once

#include <optional>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

namespace penstock::net {

struct ClientHello {
  std::optional<Host> server_name;
};

/// No HTTP request starts with the byte that a TLS handshake does.
constexpr bool starts_like_tls(std::string_view bytes) { return bytes.starts_with('\x16'); }

/// Reads the ClientHello at the start of a connection, over any number of records. Empty while it is incomplete.
Result<std::optional<ClientHello>> parse_client_hello(std::string_view bytes);

}  // namespace penstock::net
