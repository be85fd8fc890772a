#include "proxy/pipeline/admit/credential_step.hpp"

#include <algorithm>

#include <fmt/format.h>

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
    constexpr std::string_view marker = "{secret}";
    const std::string_view format = credential_.inject.format;
    start_ = format.find(marker);
    const std::string_view before = format.substr(0, start_);
    const std::string_view after = format.substr(start_ + marker.size());
    const std::string_view path = request_.path();
    const std::size_t found = path.find(policy::credential_placeholder, start_);
    if (path.starts_with(before) && found != std::string_view::npos) {
      size_ = found + policy::credential_placeholder.size() - start_;
      const std::string_view rest = path.substr(start_ + size_);
      // A client that checks a key's shape may need something before the placeholder, as in 1:penstock-placeholder.
      const bool is_one_segment = path.substr(start_, size_).find('/') == std::string_view::npos;
      if (is_one_segment && (after.empty() ? rest.empty() || rest.starts_with('/') : rest.starts_with(after)))
        return &from_client;
    }
    // Any other path could hold somebody else's key.
    return Error{Reason::path_not_allowed,
                 fmt::format("the credential '{}' goes in the path, which must start with {}{}{}", credential_.name,
                             before, policy::credential_placeholder, after)};
  }

  void sign(const credentials::Injection& injection) override {
    request_.target.replace(start_, std::exchange(size_, injection.value.size()), injection.value.reveal());
  }

 private:
  http::RequestHead& request_;
  const policy::Credential& credential_;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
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
