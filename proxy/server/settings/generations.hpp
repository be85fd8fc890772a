#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "proxy/admin/webhook.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::server {

/// One loaded policy, with its secrets read.
struct Generation {
  /// Minted credentials that `previous` has too keep their tokens. The store has yet to be started.
  static Result<std::shared_ptr<Generation>> load(std::shared_ptr<const policy::Policy> policy,
                                                  redaction::KnownSecrets& known, const Clock& clock,
                                                  const credentials::Store::Report& report,
                                                  const Generation* previous = nullptr);

  std::shared_ptr<const policy::Policy> policy;
  std::unique_ptr<credentials::Store> store;
  std::optional<policy::ToolIdentifier> identifier;
  std::optional<pipeline::Snapshot> snapshot;
  std::shared_ptr<const Webhook::Target> webhook;  // Null if there is none.
  std::vector<std::string> warnings;
};

/// The generation in force, and older ones for as long as exchanges hold them. Safe on any thread.
class Generations {
 public:
  void install(std::shared_ptr<Generation> generation);
  /// Only once one has been installed.
  std::shared_ptr<Generation> current() const;
  pipeline::SnapshotPtr snapshot() const;

  /// Frees those that are no longer used. That may wait for an issuer, so it is never left to a worker.
  void reap();
  void end_grant(std::string_view id);
  /// Once the workers have stopped.
  void stop();

 private:
  std::vector<std::shared_ptr<Generation>> all() const;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Generation>> live_;  // Oldest first.
};

}  // namespace penstock::server
