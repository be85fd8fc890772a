#pragma once

#include <memory>

#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/body/request_body.hpp"
#include "proxy/pipeline/scan/filtered_body.hpp"

namespace penstock::pipeline {

/// A request's body on its way upstream. It is filtered before it is buffered, so checks see exactly what is sent.
/// Borrows everything.
class OutgoingBody {
 public:
  OutgoingBody(http::RequestHead& request, http::Source& from_client, const policy::Credential* credential,
               net::AccountPtr account, Duration idle_timeout)
      : request_(request),
        idle_timeout_(idle_timeout),
        account_(std::move(account)),
        unfiltered_(from_client, credential),
        filtered_(unfiltered_) {}

  Status open(SecretFilter& filter, const Host& host);

  /// Masking a compressed body changes its length, so `settle` must come before the head is sent or the body is held.
  bool is_settled() { return settled_ || filtered_.compressed() == nullptr; }
  net::Task<Status> settle();

  /// Always the same object. It buffers nothing until one of its `hold` methods is called.
  HeldBody& held();
  /// What to send.
  http::Source& source() { return held_ ? *held_ : filtered_.source(); }

  /// For a refused request: reads and drops whatever the client has still to send.
  net::Task<> discard_rest();

 private:
  http::RequestHead& request_;
  Duration idle_timeout_;
  net::AccountPtr account_;
  RequestBody unfiltered_;
  FilteredBody filtered_;
  std::unique_ptr<HeldBody> held_;
  bool settled_ = false;
};

}  // namespace penstock::pipeline
