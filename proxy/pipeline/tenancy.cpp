#include "proxy/pipeline/tenancy.hpp"

namespace penstock::pipeline {

net::Task<> Tenancy::eviction() {
  while (!evicted_) co_await changed_.wait();
}

std::optional<Error> Tenancy::why_evicted() const {
  if (!evicted_) return std::nullopt;
  if (grant_->state == grants::State::expired) return Error{Reason::grant_expired, "the connection's grant expired"};
  return Error{Reason::grant_revoked, "the connection's grant was revoked"};
}

void Tenants::move_in(Tenancy& tenancy, const grants::GrantPtr& grant) {
  if (tenancy.grant_ == grant || tenancy.evicted_) return;
  tenancy.unlink();
  tenancy.grant_ = grant;
  if (grant) by_grant_[grant->number].push_back(tenancy);
}

void Tenants::evict(const grants::Grant& grant) {
  const auto found = by_grant_.find(grant.number);
  if (found == by_grant_.end()) return;
  for (Tenancy& tenancy : found->second) {
    tenancy.evicted_ = true;
    tenancy.changed_.notify();
  }
  by_grant_.erase(found);
}

}  // namespace penstock::pipeline
