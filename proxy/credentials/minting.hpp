#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "policy/policy.hpp"
#include "proxy/credentials/issuer_thread.hpp"
#include "proxy/credentials/token_cache.hpp"

namespace penstock::credentials {

/// The part of the Store that has a policy's minted credentials, and their thread if there are any.
class Minting {
 public:
  Minting(const policy::Policy& policy, redaction::KnownSecrets& known, const Clock& clock,
          std::function<void(const std::string&)> report);

  Status start(const std::function<Result<upstream::Connector>()>& connect, MintObserver observe);
  void stop();

  /// For start-up. The credential must be a minted one of this policy.
  Status check(const policy::Credential& credential) { return entries_.at(credential.name)->minter.check(); }
  /// Null unless it is running and has the credential.
  TokenCache* cache_of(const policy::Credential& credential);
  void end_grant(std::string_view id);

 private:
  struct Entry {
    Entry(const policy::Credential& credential, Minting& minting);

    Minter minter;
    TokenCache cache;
  };

  net::Task<> settle(std::shared_ptr<std::promise<void>> settled);

  Minter::Surroundings surroundings_;
  std::unordered_map<std::string, std::unique_ptr<Entry>> entries_;  // By name; fixed once built.
  std::unique_ptr<IssuerThread> thread_;                             // Last, so that its tasks end first.
};

}  // namespace penstock::credentials
