#pragma once

#include <functional>
#include <memory>

#include "policy/policy.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/store/link.hpp"
#include "proxy/store/shared_grants.hpp"
#include "proxy/store/shared_ledger.hpp"

namespace penstock::store {

/// All that a replica shares through `server.store`. Stop it after the workers have stopped, and before they or the
/// table are destroyed.
struct Fleet {
  /// Does not need the store to be up. What it reports is masked for `secrets`.
  static Result<std::unique_ptr<Fleet>> join(const policy::Store& settings, std::optional<Secret> password,
                                             const Clock& clock, const redaction::KnownSecrets& secrets,
                                             grants::Table& table, const Link::Connect& connect,
                                             const Link::Report& report);

  Fleet(const policy::Store& settings, std::optional<Secret> password, Link::Report report, grants::Table& table,
        const Clock& clock)
      : link(settings, std::move(password), std::move(report)), grants(link, table, clock) {}
  ~Fleet() { link.stop(); }

  Link link;
  SharedLedger ledger{link};
  SharedGrants grants;
};

}  // namespace penstock::store
