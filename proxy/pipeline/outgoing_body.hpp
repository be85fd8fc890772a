#pragma once

#include <memory>

#include "proxy/pipeline/held_body.hpp"
#include "proxy/pipeline/request_body.hpp"
#include "proxy/pipeline/screened_body.hpp"

namespace penstock::pipeline {

/// A request's body on its way out: through the screen first, and only then held, so that what is looked at is what is
/// sent. Borrows everything.
class OutgoingBody {
 public:
  OutgoingBody(http::RequestHead& request, http::Source& from_client, const policy::Credential* credential,
               Duration idle_timeout)
      : request_(request), idle_timeout_(idle_timeout), unscreened_(from_client, credential), screened_(unscreened_) {}

  Status open(Screen& screen);

  /// Masking a compressed body changes its length, so `settle` must come before the head is sent or the body is held.
  bool is_settled() { return settled_ || screened_.coded() == nullptr; }
  net::Task<Status> settle();

  /// The same one each time. Nothing is held until it is asked to.
  HeldBody& held();
  /// What to send.
  http::Source& source() { return held_ ? *held_ : screened_.source(); }

  /// For a refused request: reads and drops whatever the client has still to send.
  net::Task<> discard_rest();

 private:
  http::RequestHead& request_;
  Duration idle_timeout_;
  std::string_view tool_;
  RequestBody unscreened_;
  ScreenedBody screened_;
  std::unique_ptr<HeldBody> held_;
  bool settled_ = false;
};

}  // namespace penstock::pipeline
