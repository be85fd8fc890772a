#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "certs/authority.hpp"
#include "certs/leaf.hpp"
#include "policy/base/clock.hpp"
#include "policy/base/host.hpp"

namespace penstock::certs {

/// Mints leaves under one CA, all with one P-256 key, and keeps the `capacity` most recently used. Safe on any thread;
/// the lock is not held while signing. The clock must outlive it.
class LeafCache {
 public:
  static constexpr std::size_t default_capacity = 1024;

  LeafCache(CertificateAuthority authority, const Clock& clock, std::size_t capacity = default_capacity);

  /// A leaf that is valid now. Fails once the CA has expired.
  Result<std::shared_ptr<const Leaf>> leaf_for(const Host& host);

  CertificateAuthority authority() const;
  /// Forgets the leaves of the CA before it.
  void replace(CertificateAuthority authority);

 private:
  struct Entry {
    std::string host;
    std::shared_ptr<const Leaf> leaf;
  };

  std::shared_ptr<const Leaf> find(std::string_view host, WallTime now);
  void keep(const std::string& host, std::shared_ptr<const Leaf> leaf, const CertificateAuthority& signer);

  CertificateAuthority authority_;  // Guarded, like the entries.
  const Clock& clock_;
  const std::size_t capacity_;

  mutable std::mutex mutex_;
  std::list<Entry> entries_;                                                // The most recently used first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;  // Keys point into the entries.
};

}  // namespace penstock::certs
