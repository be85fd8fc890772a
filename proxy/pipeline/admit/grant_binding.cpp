#include "proxy/pipeline/admit/grant_binding.hpp"

namespace penstock::pipeline {

net::Task<> GrantBinding::grant_end() {
  while (!evicted_) co_await changed_.wait();
}

std::optional<Error> GrantBinding::why_closed() const {
  if (!evicted_) return std::nullopt;
  if (grant_->state == grants::State::expired) return Error{Reason::grant_expired, "the connection's grant expired"};
  return Error{Reason::grant_revoked, "the connection's grant was revoked"};
}

void GrantBindings::bind(GrantBinding& grant_binding, const grants::GrantPtr& grant) {
  if (grant_binding.grant_ == grant || grant_binding.evicted_) return;
  grant_binding.unlink();
  grant_binding.grant_ = grant;
  if (grant) by_grant_[grant->number].push_back(grant_binding);
}

void GrantBindings::evict(const grants::Grant& grant) {
  const auto found = by_grant_.find(grant.number);
  if (found == by_grant_.end()) return;
  for (GrantBinding& grant_binding : found->second) {
    grant_binding.evicted_ = true;
    grant_binding.changed_.notify();
  }
  by_grant_.erase(found);
}

}  // namespace penstock::pipeline
