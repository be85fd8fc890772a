#pragma once

#include <span>

#include "proxy/net/deadline.hpp"
#include "proxy/upstream/address_check.hpp"

// Happy Eyeballs (RFC 8305), for any way of reaching an endpoint.
namespace penstock::upstream {

inline constexpr Duration head_start = std::chrono::milliseconds(250);

/// The families take turns, IPv6 first.
void alternate_families(std::vector<CheckedEndpoint>& endpoints);

/// Races the first endpoint against all the others, which start late.
template <class T, class Attempt>
net::Task<Result<T>> race(std::span<const CheckedEndpoint> endpoints, const Attempt& attempt) {
  net::Task<Result<T>> first = attempt(endpoints.front());
  if (endpoints.size() == 1) co_return co_await first;

  net::Task<> delay = net::sleep_for(head_start);
  co_await net::first_of(first, delay);
  if (first.done()) {
    Result<T> outcome = first.result();
    if (outcome) co_return std::move(outcome);
    co_return co_await race<T>(endpoints.subspan(1), attempt);
  }
  net::Task<Result<T>> others = race<T>(endpoints.subspan(1), attempt);
  co_await net::first_of(first, others);
  auto& finished = first.done() ? first : others;
  auto& remaining = first.done() ? others : first;
  Result<T> outcome = finished.result();
  if (outcome) co_return std::move(outcome);
  co_return co_await remaining;
}

}  // namespace penstock::upstream
