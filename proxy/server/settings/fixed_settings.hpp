#pragma once

#include <map>
#include <string>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::server {

/// What only a restart can change. The policy must outlive it.
class FixedSettings {
 public:
  explicit FixedSettings(const policy::Policy& running);

  /// Fails, naming the keys, if `next` changes one of them, or the file of one of their secrets has changed.
  Status check(const policy::Policy& next) const;

 private:
  const policy::Policy& running_;
  std::map<std::string, std::string> secret_digests_;
};

/// The listeners, admin APIs and metrics of `server.replicas`, which no rule may reach.
std::vector<Endpoint> addresses_of_replicas(const policy::Policy& policy);

/// Whether a path leads to a pipe or the like, which was emptied at the start.
bool is_read_once(const std::string& path);

}  // namespace penstock::server
