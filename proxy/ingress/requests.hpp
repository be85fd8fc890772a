#pragma once

#include <memory>

#include "proxy/http/sides.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::ingress {

/// Hands each request of one connection to the pipeline.
class Requests : public http::Handler {
 public:
  /// `opening`, if given, is the record of the connection itself. The first request stands in for it.
  Requests(pipeline::Services& services, const pipeline::Arrival& arrival, std::unique_ptr<pipeline::Journal> opening)
      : services_(services), arrival_(arrival), opening_(std::move(opening)) {}

  net::Task<> handle(http::RequestHead& request, http::ClientSide& client) override;
  net::Task<> reject(Error error, http::ClientSide& client) override;

 private:
  pipeline::Services& services_;
  const pipeline::Arrival& arrival_;
  std::unique_ptr<pipeline::Journal> opening_;
};

}  // namespace penstock::ingress
