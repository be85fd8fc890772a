#include "proxy/upstream/dialer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/net/deadline.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::upstream {
namespace {

constexpr Duration head_start = std::chrono::milliseconds(250);

void alternate_families(std::vector<CheckedEndpoint>& endpoints) {
  bool want_v4 = false;
  for (auto next = endpoints.begin(); next != endpoints.end(); ++next, want_v4 = !want_v4) {
    const auto found =
        std::find_if(next, endpoints.end(), [&](const auto& each) { return each.get().address.is_v4() == want_v4; });
    if (found != endpoints.end()) std::rotate(next, found, found + 1);
  }
}

net::Task<Result<Dialled>> attempt(Endpoint endpoint) {
  Result<Descriptor> socket = co_await net::connect_to(endpoint);
  if (!socket) {
    co_return Error{Reason::connect_failed,
                    fmt::format("cannot connect to {}: {}", endpoint.to_string(), socket.error().message)};
  }
  co_return Dialled{std::move(*socket), endpoint.address};
}

/// Races the first endpoint against all the others, which start late.
net::Task<Result<Dialled>> race(std::span<const CheckedEndpoint> endpoints) {
  net::Task<Result<Dialled>> first = attempt(endpoints.front().get());
  if (endpoints.size() == 1) co_return co_await first;

  net::Task<> delay = net::sleep_for(head_start);
  co_await net::first_of(first, delay);
  if (first.done()) {
    Result<Dialled> outcome = first.result();
    if (outcome) co_return std::move(outcome);
    co_return co_await race(endpoints.subspan(1));
  }
  net::Task<Result<Dialled>> others = race(endpoints.subspan(1));
  co_await net::first_of(first, others);
  auto& finished = first.done() ? first : others;
  auto& remaining = first.done() ? others : first;
  Result<Dialled> outcome = finished.result();
  if (outcome) co_return std::move(outcome);
  co_return co_await remaining;
}

}  // namespace

net::Task<Result<Dialled>> dial(std::vector<CheckedEndpoint> endpoints) {
  alternate_families(endpoints);
  co_return co_await race(endpoints);
}

}  // namespace penstock::upstream
