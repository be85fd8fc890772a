#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/credentials/injection.hpp"
#include "proxy/credentials/mint_event.hpp"
#include "proxy/net/task.hpp"

namespace penstock::upstream {
class Connector;
}

namespace penstock::credentials {

class Minting;
class TokenCache;

/// Writes "penstock: MESSAGE" on stderr.
void report_on_stderr(const std::string& message);

/// The current value of each of a policy's credentials. Safe on any thread. What it is given must outlive it.
class Store {
 public:
  using Report = std::function<void(const std::string&)>;

  /// Reads nothing yet. `report` hears once why a credential is unavailable, and again when it is back.
  /// A minted credential that `previous`, a started store, has too keeps its tokens.
  Store(const policy::Policy& policy, redaction::KnownSecrets& known, const Clock& clock,
        Report report = report_on_stderr, const Store* previous = nullptr);
  ~Store();

  /// Starts an issuer thread, if any minted credential is new. `connect` is called on it. Call this before any worker
  /// uses the store.
  Status start(const std::function<Result<upstream::Connector>()>& connect, MintObserver observe);
  /// Once no store is in use: revokes what can be revoked, for three seconds at most, and ends the thread.
  void stop();

  /// For an env or file source; a file costs one stat, which stands for 0.2 ms. Never null.
  /// Fails with `credential_unavailable`, in words fit for the client.
  /// Every form of the secret is known by the time this returns, so take the response's matcher afterwards.
  Result<std::shared_ptr<const Injection>> injection_for(const policy::Credential& credential);

  /// The same for a minted credential. It waits only if no usable token is at hand.
  net::Task<Result<std::shared_ptr<const Injection>>> token_for(const policy::Credential& credential, Caller caller);
  bool has_token(const policy::Credential& credential, Caller caller);
  /// The upstream answered 401 to this token.
  void note_refused(const policy::Credential& credential, Caller caller, const Injection& token);
  /// Drops the grant's tokens, and starts to revoke them. Does not wait.
  void end_grant(std::string_view id);

  /// For start-up: whatever a minted credential's source can find wrong without the network.
  Status check(const policy::Credential& credential);
  /// For start-up: reads the credential now and gives its secret's size. The error is for the operator.
  Result<std::size_t> preload(const policy::Credential& credential);

 private:
  struct Entry;

  TokenCache* cache_of(const policy::Credential& credential);
  Status refresh(Entry& entry);
  Status adopt(Entry& entry, const Secret& secret);

  redaction::KnownSecrets& known_;
  const Clock& clock_;
  Report report_;
  std::unordered_map<std::string, std::unique_ptr<Entry>> entries_;     // By name; fixed once built.
  std::unordered_map<std::string, std::shared_ptr<Minting>> mintings_;  // Likewise.
  std::shared_ptr<Minting> new_minting_;  // For those that `previous` lacked. May be null.
};

}  // namespace penstock::credentials
