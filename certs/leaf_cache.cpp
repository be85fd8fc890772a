#include "certs/leaf_cache.hpp"

namespace penstock::certs {

LeafCache::LeafCache(CertificateAuthority authority, const Clock& clock, std::size_t capacity)
    : authority_(std::move(authority)), clock_(clock), capacity_(capacity) {}

Result<std::shared_ptr<const Leaf>> LeafCache::leaf_for(const Host& host) {
  const WallTime now = clock_.wall_time();
  if (auto cached = find(host.text(), now)) return cached;

  const CertificateAuthority signer = authority();
  auto minted = Leaf::mint(signer.issuer_, host, now);
  if (!minted) return minted.error();
  auto leaf = std::make_shared<const Leaf>(std::move(*minted));
  keep(host.text(), leaf, signer);
  return leaf;
}

std::shared_ptr<const Leaf> LeafCache::find(std::string_view host, WallTime now) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(host);
  if (found == index_.end() || !found->second->leaf->is_fresh(now)) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->leaf;
}

CertificateAuthority LeafCache::authority() const {
  const std::scoped_lock lock(mutex_);
  return authority_;
}

void LeafCache::replace(CertificateAuthority authority) {
  const std::scoped_lock lock(mutex_);
  authority_ = std::move(authority);
  index_.clear();
  entries_.clear();
}

void LeafCache::keep(const std::string& host, std::shared_ptr<const Leaf> leaf, const CertificateAuthority& signer) {
  const std::scoped_lock lock(mutex_);
  if (signer.issuer_ != authority_.issuer_) return;
  if (auto replaced = index_.extract(host)) entries_.erase(replaced.mapped());
  entries_.push_front({host, std::move(leaf)});
  index_.emplace(entries_.front().host, entries_.begin());
  if (entries_.size() > capacity_) {
    index_.erase(entries_.back().host);
    entries_.pop_back();
  }
}

}  // namespace penstock::certs
