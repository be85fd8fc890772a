#pragma once

#include <boost/container/small_vector.hpp>

#include "proxy/credentials/store.hpp"
#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/admit/signer.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// Fetches the credentials that an allowed exchange's rule names, and adds each through a Signer. Borrows everything.
class CredentialStep {
 public:
  explicit CredentialStep(RequestContext& context) : context_(context) {}

  /// Removes whatever the client could authenticate with, and gives the body to filter. `credential` may be null.
  Result<http::Source*> open(const policy::Credential* credential, http::RequestHead& request, const Host& host,
                             http::Source& body);
  /// For a tunnel, whose protocol logs in by itself.
  void open(const policy::Credential* credential);
  bool empty() const { return credential_ == nullptr; }

  // The rest are only for a step that is not empty.
  net::Task<Result<http::Source*>> prepare(http::Source& filtered);
  /// Whether `fetch_ahead` must come before the dial: an issuer must be asked, or the handshake needs a certificate.
  bool must_fetch_ahead() const;
  /// Looks the target up first, so that nothing is minted for an address that will be refused, and no new connection
  /// times out while an issuer answers. Gives the target its addresses and its certificate.
  net::Task<Status> fetch_ahead(Admission& admission, upstream::Target& target);
  /// Adds the credentials to the request, and their secrets to those that the scanner masks.
  net::Task<Status> sign();

  /// After `fetch_ahead`. Null if the rule has only a certificate.
  const credentials::Injection* login() const;
  /// Drops the tokens that the upstream refused. Call it before the client hears, and can retry.
  void note_refused();

 private:
  struct Part {
    const policy::Credential* credential;
    std::unique_ptr<Signer> signer;  // Null for a certificate, and in a tunnel.
    std::shared_ptr<const credentials::Injection> injection;
  };

  credentials::Caller caller() const;
  net::Task<Status> fetch();

  RequestContext& context_;
  const policy::Credential* credential_ = nullptr;
  boost::container::small_vector<Part, 1> parts_;
  std::vector<IpAddress> addresses_;
  bool is_fetched_ = false;  // For the next `sign`.
};

}  // namespace penstock::pipeline
