#include "proxy/pipeline/admit/credential_step.hpp"

#include <algorithm>

#include "policy/rules/credentials/injection_format.hpp"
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

/// Puts the secret where the client wrote the placeholder, at the start of the path.
class PathSigner final : public Signer {
 public:
  PathSigner(http::RequestHead& request, const policy::Credential& credential)
      : request_(request), credential_(credential) {}

  Result<http::Source*> open(http::Source& from_client) override {
    const std::optional<policy::KeyPlace> place = policy::find_key_place(credential_.inject, request_.path());
    if (!place) return Error{Reason::path_not_allowed, "the path has no placeholder for its credential"};
    place_ = *place;
    return &from_client;
  }

  void sign(const credentials::Injection& injection) override {
    request_.target.replace(place_.start, std::exchange(place_.size, injection.value.size()), injection.value.reveal());
  }

 private:
  http::RequestHead& request_;
  const policy::Credential& credential_;
  policy::KeyPlace place_{};
};

using Kind = policy::Injection::Kind;

}  // namespace

void CredentialStep::open(const policy::Credential* credential) {
  credential_ = credential;
  if (credential == nullptr) return;
  for (const policy::Credential* each : credential->each()) parts_.push_back({each});
}

Result<http::Source*> CredentialStep::open(const policy::Credential* credential, http::RequestHead& request,
                                           const Host& host, http::Source& body) {
  open(credential);
  if (credential == nullptr) return &body;
  remove_client_auth(request.fields, *credential);
  credentials::remove_query_auth(request.target, host);
  Result<http::Source*> source = &body;
  for (Part& part : parts_) {
    const policy::Injection& how = part.credential->inject;
    if (how.kind == Kind::client_certificate) continue;
    if (how.kind == Kind::sigv4) {
      part.signer = std::make_unique<SigV4Signer>(request, how, host, context_);
    } else if (how.kind == Kind::path) {
      part.signer = std::make_unique<PathSigner>(request, *part.credential);
    } else {
      part.signer = std::make_unique<PlainSigner>(request);
    }
    if (source) source = part.signer->open(**source);
  }
  return source;
}

net::Task<Result<http::Source*>> CredentialStep::prepare(http::Source& filtered) {
  Result<http::Source*> source = &filtered;
  for (const Part& part : parts_) {
    if (source && part.signer) source = co_await part.signer->prepare(**source);
  }
  co_return source;
}

credentials::Caller CredentialStep::caller() const {
  if (!context_.grant) return {context_.tool->name};
  return {context_.tool->name, context_.grant->id, context_.grant->labels};
}

bool CredentialStep::must_fetch_ahead() const {
  return std::ranges::any_of(parts_, [this](const Part& part) {
    return !part.signer ||
           (part.credential->minted && !context_.snapshot->credentials.has_token(*part.credential, caller()));
  });
}

net::Task<Status> CredentialStep::fetch_ahead(Admission& admission, upstream::Target& target) {
  if (Status kept = admission.before_dial(); !kept) co_return kept;
  Result<std::vector<IpAddress>> addresses = co_await context_.services.pool.connector().look_up(target);
  if (!addresses) co_return admission.note_failure(addresses.error());
  target.addresses = addresses_ = std::move(*addresses);
  admission.note_spent(false);
  if (Status fetched = co_await fetch(); !fetched) co_return fetched;
  for (const Part& part : parts_) {
    if (part.injection->identity) target.identity = part.injection->identity;
  }
  if (target.identity) context_.record.note_credential(*credential_);
  co_return Status();
}

net::Task<Status> CredentialStep::fetch() {
  credentials::Store& store = context_.snapshot->credentials;
  for (Part& part : parts_) {
    Result<std::shared_ptr<const credentials::Injection>> found;
    if (part.credential->minted) {
      const credentials::Caller asking = caller();
      found = co_await store.token_for(*part.credential, asking);
    } else {
      found = store.injection_for(*part.credential);
    }
    if (!found) co_return found.error();
    part.injection = std::move(*found);
  }
  is_fetched_ = true;
  co_return Status();
}

net::Task<Status> CredentialStep::sign() {
  if (!is_fetched_) {
    if (Status fetched = co_await fetch(); !fetched) co_return fetched;
  }
  is_fetched_ = false;
  context_.record.note_credential(*credential_);
  for (const Part& part : parts_) {
    if (part.signer) part.signer->sign(*part.injection);
  }
  co_return Status();
}

const credentials::Injection* CredentialStep::login() const {
  const auto found =
      std::ranges::find_if(parts_, [](const Part& part) { return part.injection->password.has_value(); });
  return found == parts_.end() ? nullptr : found->injection.get();
}

void CredentialStep::note_refused() {
  for (const Part& part : parts_) {
    if (part.injection) context_.snapshot->credentials.note_refused(*part.credential, caller(), *part.injection);
  }
}

}  // namespace penstock::pipeline
