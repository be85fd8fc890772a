#pragma once

#include "proxy/http/message.hpp"
#include "proxy/pipeline/arrival.hpp"

namespace penstock::pipeline {

/// The one name that policy, lookup, TLS, injection and the record all use.
struct Destination {
  Authority authority;
  bool tls;
};

/// Refuses a request whose URL, Host, server name and CONNECT target do not all name the same place.
Result<Destination> destination_of(const http::RequestHead& request, const std::optional<Route>& route);

}  // namespace penstock::pipeline
