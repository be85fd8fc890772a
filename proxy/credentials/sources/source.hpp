#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/secret_ref.hpp"
#include "proxy/net/task.hpp"
#include "proxy/upstream/http_client.hpp"

namespace penstock::net {
class ClientIdentity;
}

namespace penstock::credentials {

/// Whom a token is for. All empty if the source's tokens are shared.
struct Subject {
  std::string tool;
  std::string grant;   // Its id; empty if the caller has none.
  std::string labels;  // The grant's, for records.
};

inline constexpr Duration default_lifetime = std::chrono::minutes(5);

/// The store makes the secret and its further parts known to the scanner.
struct Minted {
  Secret secret;                        // The token, or an AWS secret access key.
  std::optional<Duration> lifetime;     // From when the fetch began. Unset: default_lifetime.
  std::optional<Secret> key_id;         // For SigV4.
  std::optional<Secret> session_token;  // Likewise.
  std::optional<Secret> revocation;     // What `revoke` needs. Unset: it cannot be revoked.
  bool shared = false;                  // Any subject would be given the same, so the store need not ask for each.
  std::shared_ptr<const net::ClientIdentity> identity;  // For a certificate, whose `secret` is its key.
  std::string user;                                     // Whose password it is, if the issuer says.
};

/// What a source may use. There is one for each credential, and it outlives the source's tasks.
class Context {
 public:
  virtual ~Context() = default;

  virtual const Clock& clock() const = 0;
  virtual const std::string& credential_name() const = 0;
  /// Reads it afresh, and makes it known to the scanner.
  virtual Result<Secret> read(const policy::SecretRef& reference) = 0;
  /// For any other secret that a source meets, such as a refresh token. The last few of each `label` stay known.
  virtual Status make_known(std::string_view label, const Secret& secret) = 0;
  /// The text as the log would show it.
  virtual std::string masked(std::string_view text) const = 0;
  /// Made if need be, and open to its owner alone.
  virtual Result<std::string> state_directory() = 0;
  /// Any status is a success. Name the request first and move it in: see the g++ trap in docs/architecture.md.
  virtual net::Task<Result<upstream::HttpResponse>> send(upstream::HttpRequest request) = 0;
};

/// Mints or fetches one credential's secret. It lives on the issuer thread and must not block it. Fetches for
/// different subjects may overlap, and any is cancelled after 30 s. Arguments outlive the task.
///
/// An error's message is for the operator alone. The store masks it and cuts it short, so quote an issuer's words
/// whole.
class TokenSource {
 public:
  virtual ~TokenSource() = default;

  /// True: each tool, and each grant, gets a token of its own. False: all share one, and fetches never overlap.
  virtual bool is_per_subject() const = 0;
  /// At start-up, with no network: finds what would make every fetch fail, such as a key that cannot be read.
  virtual Status check(Context& /*context*/) { return {}; }
  virtual net::Task<Result<Minted>> fetch(Context& context, const Subject& subject) = 0;
  /// Whether the last token may have ended before its time. Asked on every use, on any thread, so it must be cheap.
  virtual bool is_outdated(const Clock& /*clock*/) const { return false; }
  /// Only for a token that has a `revocation`.
  virtual net::Task<Status> revoke(Context& /*context*/, const Minted& /*minted*/) { co_return Status(); }
};

/// The error for a source to return.
inline Error source_error(std::string message) { return {Reason::credential_unavailable, std::move(message)}; }

}  // namespace penstock::credentials
