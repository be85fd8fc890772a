#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "policy/policy.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/types/clock.hpp"
#include "policy/types/error.hpp"
#include "proxy/credentials/injection.hpp"

namespace penstock::credentials {

/// Writes "penstock: MESSAGE" on stderr.
void report_on_stderr(const std::string& message);

/// The current value of each of a policy's credentials. Safe on any thread. `known` and `clock` must outlive it.
class Store {
 public:
  using Report = std::function<void(const std::string&)>;

  /// Reads nothing yet. `report` hears once why a credential is unavailable, and again when it is back.
  Store(const policy::Policy& policy, redaction::KnownSecrets& known, const Clock& clock,
        Report report = report_on_stderr);
  ~Store();

  /// Never null. A file source costs one stat. Fails with `credential_unavailable`, in words fit for the client.
  /// Every form of the secret is known by the time this returns, so take the response's matcher afterwards.
  Result<std::shared_ptr<const Injection>> injection_for(const policy::Credential& credential);

  /// For start-up: reads the credential now and gives its secret's size. The error is for the operator.
  Result<std::size_t> preload(const policy::Credential& credential);

 private:
  struct Entry;

  Status refresh(Entry& entry);
  Status adopt(Entry& entry, const Secret& secret);

  redaction::KnownSecrets& known_;
  Report report_;
  std::unordered_map<std::string, std::unique_ptr<Entry>> entries_;  // By name; fixed once built.
};

}  // namespace penstock::credentials
