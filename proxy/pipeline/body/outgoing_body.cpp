#include "proxy/pipeline/body/outgoing_body.hpp"

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/scan/compressed_body.hpp"
#include "proxy/pipeline/scan/login_body.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {

Status OutgoingBody::open(SecretFilter& filter, const Host& host) {
  if (!request_.has_body) return {};
  const Content content = has_unmaskable_body(request_) ? Content::unmaskable : Content::unknown;
  if (!may_hold_a_login(request_)) return filtered_.open(request_, filter, content);
  filtered_.open_login(request_, filter, content, host);
  return {};
}

net::Task<Status> OutgoingBody::settle() {
  settled_ = true;
  return filtered_.compressed()->hold(request_, idle_timeout_);
}

HeldBody& OutgoingBody::held() {
  if (!held_) held_ = std::make_unique<HeldBody>(filtered_.source(), request_, account_, idle_timeout_);
  return *held_;
}

net::Task<> OutgoingBody::discard_rest() {
  while (!unfiltered_.has_ended()) {
    const std::optional<Result<http::Chunk>> chunk = co_await net::within(idle_timeout_, unfiltered_.read());
    if (!chunk) co_return;
    co_await net::Loop::current().checkpoint();
  }
}

}  // namespace penstock::pipeline
