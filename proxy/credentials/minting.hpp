#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "policy/rules/policy.hpp"
#include "proxy/credentials/token_cache.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/upstream/connector.hpp"

namespace penstock::credentials {

/// Minted credentials and their thread. The Stores of successive policies share one while a credential is unchanged.
class Minting {
 public:
  using CredentialPtr = std::shared_ptr<const policy::Credential>;

  Minting(const std::vector<CredentialPtr>& credentials, redaction::KnownSecrets& known, const Clock& clock,
          std::function<void(const std::string&)> report);
  ~Minting() { stop(); }

  /// Whether it mints just what this credential asks for.
  bool serves(const policy::Credential& credential) const;
  Status start(const std::function<Result<upstream::Connector>()>& connect, MintObserver observe);
  void stop();

  /// For start-up. The credential must be one that it serves.
  Status check(const policy::Credential& credential) { return entries_.at(credential.name)->minter.check(); }
  /// Null unless it is running and has the credential.
  TokenCache* cache_of(const std::string& name);

 private:
  struct Entry {
    Entry(CredentialPtr settings, Minting& minting);

    CredentialPtr credential;
    Minter minter;
    TokenCache cache;
  };

  net::Task<> settle(std::shared_ptr<std::promise<void>> settled);

  Minter::Surroundings surroundings_;
  std::unordered_map<std::string, std::unique_ptr<Entry>> entries_;  // By name; fixed once built.
  std::unique_ptr<net::LoopThread<upstream::Connector>> thread_;     // Last, so that its tasks end first.
};

}  // namespace penstock::credentials
