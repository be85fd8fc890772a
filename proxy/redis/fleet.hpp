#pragma once

#include <functional>
#include <memory>

#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/redis/client.hpp"
#include "proxy/redis/roster.hpp"
#include "proxy/redis/shared_grants.hpp"
#include "proxy/redis/shared_ledger.hpp"

namespace penstock::redis {

/// All that a replica shares through `server.store`. Stop it after the workers have stopped, and before they or the
/// table are destroyed.
struct Fleet {
  /// Does not need the store to be up. What it reports is masked for `secrets`.
  static Result<std::unique_ptr<Fleet>> join(const policy::Store& settings, std::optional<Secret> password,
                                             const Clock& clock, const redaction::KnownSecrets& secrets,
                                             grants::Table& table, const Client::Connect& connect,
                                             const Client::Report& report);

  Fleet(const policy::Store& settings, std::optional<Secret> password, Client::Report report, grants::Table& table,
        const Clock& clock)
      : client(settings, password, std::move(report)),
        grants(client, table, clock),
        roster(settings, std::move(password)) {}
  ~Fleet() { client.stop(); }

  Client client;
  SharedLedger ledger{client};
  SharedGrants grants;
  Roster roster;  // Only a process with an admin API starts it.
};

}  // namespace penstock::redis
