#pragma once

#include "policy/decide/binding.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

class ProtocolStep;
class TunnelSession;

/// Remembers what a running exchange was allowed to do, and checks that again after each reload. Borrows everything.
class ReloadCheck {
 public:
  explicit ReloadCheck(const RequestContext& context) : context_(context) {}

  /// `request` is null for a tunnel.
  void note_allowed(const upstream::Target& target, const http::RequestHead* request);
  const upstream::Target& target() const { return *target_; }
  /// Call this for every request, after `note_allowed`.
  void note_bound(const policy::Bindings& bindings, const ProtocolStep& operation) {
    bindings_ = &bindings;
    protocols_ = &operation;
  }
  /// For a tunnel that has a protocol.
  void note_session(const TunnelSession& session) { session_ = &session; }
  /// Also calls `review`, because the policy may have been reloaded while the proxy was connecting.
  Status note_address(const IpAddress& address) {
    address_ = address;
    return review();
  }

  /// Fails if the exchange would not be allowed now. A few comparisons, unless there has been a reload or a rule has
  /// `when`.
  Status review() const;
  /// Whether a request that waits for approval would now be refused, need none, or be sent in another way.
  bool changes_the_terms() const;

 private:
  policy::Query query_with(std::span<const std::string_view> overrides) const;
  Status judge() const;
  Result<const policy::Rule*> rule_for_request(const policy::Requester& who) const;
  Status judge_bindings(const policy::Bindings& now) const;
  Result<const policy::Rule*> rule_for_session(const policy::Requester& who) const;
  Result<const policy::Rule*> rule_for_tunnel(const policy::Requester& who) const;

  const RequestContext& context_;
  std::optional<upstream::Target> target_;
  const http::RequestHead* request_ = nullptr;
  const policy::Bindings* bindings_ = nullptr;
  const ProtocolStep* protocols_ = nullptr;
  const TunnelSession* session_ = nullptr;
  bool has_body_ = false;
  std::optional<IpAddress> address_;
};

}  // namespace penstock::pipeline
