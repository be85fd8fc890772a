#include "proxy/upstream/dialer.hpp"

#include <fmt/format.h>

#include "proxy/net/socket.hpp"
#include "proxy/upstream/race.hpp"

namespace penstock::upstream {
namespace {

net::Task<Result<Dialled>> attempt(CheckedEndpoint checked) {
  const Endpoint& endpoint = checked.get();
  Result<Descriptor> socket = co_await net::connect_to(endpoint);
  if (!socket) {
    co_return Error{socket.error().reason,
                    fmt::format("cannot connect to {}: {}", endpoint.to_string(), socket.error().message)};
  }
  co_return Dialled{std::move(*socket), endpoint.address};
}

}  // namespace

net::Task<Result<Dialled>> dial(std::vector<CheckedEndpoint> endpoints) {
  alternate_families(endpoints);
  co_return co_await race<Dialled>(endpoints, attempt);
}

}  // namespace penstock::upstream
