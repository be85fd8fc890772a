#include "proxy/pipeline/admit/credential_step.hpp"

#include "proxy/credentials/query.hpp"
#include "proxy/pipeline/admit/sigv4_signer.hpp"
#include "proxy/pipeline/request_fields.hpp"

namespace penstock::pipeline {
namespace {

/// Puts the secret in a header or in the query.
class PlainSigner final : public Signer {
 public:
  explicit PlainSigner(http::RequestHead& request) : request_(request) {}

  void sign(const credentials::Injection& injection) override {
    if (injection.place == credentials::Injection::Place::header)
      return request_.fields.set(injection.name, injection.value.reveal());
    request_.target = credentials::with_query_parameter(request_.target, injection.name, injection.value.reveal());
  }

 private:
  http::RequestHead& request_;
};

}  // namespace

Result<http::Source*> CredentialStep::open(const policy::Credential* credential, http::RequestHead& request,
                                           const Host& host, http::Source& body) {
  credential_ = credential;
  if (credential == nullptr) return &body;
  remove_client_auth(request.fields, *credential);
  credentials::remove_query_auth(request.target, host);
  if (credential->inject.kind == policy::Injection::Kind::sigv4) {
    signer_ = std::make_unique<SigV4Signer>(request, credential->inject, host, context_);
  } else {
    signer_ = std::make_unique<PlainSigner>(request);
  }
  return signer_->open(body);
}

credentials::Caller CredentialStep::caller() const {
  if (!context_.grant) return {context_.tool->name};
  return {context_.tool->name, context_.grant->id, context_.grant->labels};
}

bool CredentialStep::must_mint() const {
  return credential_->minted && !context_.snapshot->credentials.has_token(*credential_, caller());
}

net::Task<Status> CredentialStep::fetch() {
  credentials::Store& store = context_.snapshot->credentials;
  Result<std::shared_ptr<const credentials::Injection>> found;
  if (credential_->minted) {
    const credentials::Caller asking = caller();
    found = co_await store.token_for(*credential_, asking);
  } else {
    found = store.injection_for(*credential_);
  }
  if (!found) co_return found.error();
  injection_ = std::move(*found);
  is_fetched_ = true;
  co_return Status();
}

net::Task<Status> CredentialStep::sign() {
  if (!is_fetched_) {
    if (Status fetched = co_await fetch(); !fetched) co_return fetched;
  }
  is_fetched_ = false;
  context_.record.note_credential(*credential_);
  signer_->sign(*injection_);
  co_return Status();
}

void CredentialStep::note_status(int status) {
  if (status == 401 && injection_) context_.snapshot->credentials.note_refused(*credential_, caller(), *injection_);
}

}  // namespace penstock::pipeline
