#pragma once

#include <vector>

#include "proxy/http/sides.hpp"
#include "proxy/net/signal.hpp"

namespace penstock::testing {

/// Keeps each exchange open until `release` is notified, for the test to work by hand.
class Holder final : public http::Handler {
 public:
  net::Task<> handle(http::RequestHead& /*request*/, http::ClientSide& client) override {
    clients.push_back(&client);
    co_await release.wait();
  }
  net::Task<> reject(Error error, http::ClientSide& /*client*/) override {
    rejected.push_back(std::move(error));
    co_return;
  }

  std::vector<http::ClientSide*> clients;
  std::vector<Error> rejected;
  net::Signal release;
};

}  // namespace penstock::testing
