#pragma once

#include <memory>

#include "proxy/http/sides.hpp"
#include "proxy/ingress/context.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::ingress {

/// Hands each request of one connection to the pipeline.
class Requests : public http::Handler {
 public:
  /// `opening`, if given, is the record of the connection itself. The first request stands in for it.
  Requests(Context& context, const pipeline::Arrival& arrival, std::unique_ptr<pipeline::RequestContext> opening)
      : context_(context), arrival_(arrival), opening_(std::move(opening)) {}

  net::Task<> handle(http::RequestHead& request, http::ClientSide& client) override;
  net::Task<> reject(Error error, http::ClientSide& client) override;

 private:
  net::Task<> handle_stream(http::RequestHead& request, http::ClientSide& client);
  net::Task<> turn_away(Error error, http::RequestHead& request, http::ClientSide& client);

  Context& context_;
  const pipeline::Arrival& arrival_;
  std::unique_ptr<pipeline::RequestContext> opening_;
  bool seat_is_taken_ = false;  // One stream at a time is counted as the connection itself.
};

}  // namespace penstock::ingress
