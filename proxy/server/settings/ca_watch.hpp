#pragma once

#include <functional>
#include <string>

#include "certs/leaf_cache.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::server {

/// Keeps a running proxy's CA current, and warns before it expires. The cache and the clock must outlive it.
class CaWatch {
 public:
  static constexpr std::chrono::days warning_lead{30};

  CaWatch(certs::LeafCache& leaves, const Clock& clock, std::function<void(const std::string&)> report)
      : leaves_(leaves), clock_(clock), report_(std::move(report)) {}

  /// Safe on any thread. The rest is for one.
  bool has_expired() const;
  /// Signs with this CA from now on.
  void adopt(const certs::CertificateAuthority& authority);
  /// Call it often. Once a day it renews a CA that penstock made if that is due, and warns of one that ends soon.
  void check(const policy::Policy& policy, const CaOpener& reopen);

 private:
  std::chrono::sys_seconds now() const { return std::chrono::floor<std::chrono::seconds>(clock_.wall_time()); }

  certs::LeafCache& leaves_;
  const Clock& clock_;
  std::function<void(const std::string&)> report_;
  std::chrono::sys_seconds next_check_;
};

}  // namespace penstock::server
