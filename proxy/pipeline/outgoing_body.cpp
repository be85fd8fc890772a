#include "proxy/pipeline/outgoing_body.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/coded_body.hpp"
#include "proxy/pipeline/fragile.hpp"

namespace penstock::pipeline {

Status OutgoingBody::open(Screen& screen) {
  tool_ = screen.tool();
  if (!request_.has_body) return {};
  return screened_.open(request_, screen, has_fragile_body(request_) ? Nature::fragile : Nature::unknown);
}

net::Task<Status> OutgoingBody::settle() {
  settled_ = true;
  return screened_.coded()->hold(request_, idle_timeout_);
}

HeldBody& OutgoingBody::held() {
  if (!held_) held_ = std::make_unique<HeldBody>(screened_.source(), request_, tool_, idle_timeout_);
  return *held_;
}

net::Task<> OutgoingBody::discard_rest() {
  while (!unscreened_.has_ended()) {
    const std::optional<Result<http::Chunk>> chunk = co_await net::within(idle_timeout_, unscreened_.read());
    if (!chunk) co_return;
  }
}

}  // namespace penstock::pipeline
