#pragma once

#include "proxy/credentials/store.hpp"
#include "proxy/pipeline/admit/signer.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// Fetches the credential that an allowed request's rule names, and adds it through a Signer. Borrows everything.
class CredentialStep {
 public:
  explicit CredentialStep(RequestContext& context) : context_(context) {}

  /// Removes whatever the client could authenticate with, and gives the body to filter. `credential` may be null.
  Result<http::Source*> open(const policy::Credential* credential, http::RequestHead& request, const Host& host,
                             http::Source& body);
  bool empty() const { return signer_ == nullptr; }

  // The rest are only for a step that is not empty.
  net::Task<Result<http::Source*>> prepare(http::Source& filtered) { return signer_->prepare(filtered); }
  /// Whether `fetch` would have to wait for an issuer.
  bool must_mint() const;
  /// Makes `sign` quick.
  net::Task<Status> fetch();
  /// Adds the credential to the request, and its secret to those that the scanner masks.
  net::Task<Status> sign();

  /// Drops a token that the upstream refused. Call it before the client sees the status and can retry.
  void note_status(int status);

 private:
  credentials::Caller caller() const;

  RequestContext& context_;
  const policy::Credential* credential_ = nullptr;
  std::unique_ptr<Signer> signer_;
  std::shared_ptr<const credentials::Injection> injection_;
  bool is_fetched_ = false;  // For the next `sign`.
};

}  // namespace penstock::pipeline
