#pragma once

#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// Puts what the replica has for itself in place of the policy's general settings.
inline void become_replica(Policy& policy, const Replica& replica) {
  if (!replica.listen.empty()) policy.server.listen = replica.listen;
  if (replica.admin) policy.server.admin = replica.admin;
  if (replica.metrics) policy.server.metrics = replica.metrics;
  if (replica.audit_path) policy.audit.path = replica.audit_path;
}

}  // namespace penstock::policy
