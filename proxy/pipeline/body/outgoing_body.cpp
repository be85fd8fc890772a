#include "proxy/pipeline/body/outgoing_body.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/scan/compressed_body.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {

Status OutgoingBody::open(SecretFilter& filter) {
  tool_ = filter.tool();
  if (!request_.has_body) return {};
  return filtered_.open(request_, filter, has_unmaskable_body(request_) ? Content::unmaskable : Content::unknown);
}

net::Task<Status> OutgoingBody::settle() {
  settled_ = true;
  return filtered_.compressed()->hold(request_, idle_timeout_);
}

HeldBody& OutgoingBody::held() {
  if (!held_) held_ = std::make_unique<HeldBody>(filtered_.source(), request_, tool_, idle_timeout_);
  return *held_;
}

net::Task<> OutgoingBody::discard_rest() {
  while (!unfiltered_.has_ended()) {
    const std::optional<Result<http::Chunk>> chunk = co_await net::within(idle_timeout_, unfiltered_.read());
    if (!chunk) co_return;
  }
}

}  // namespace penstock::pipeline
