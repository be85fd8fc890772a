#pragma once

#include "policy/binding.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

class OperationStep;

/// What one exchange was allowed, kept so that a policy that is loaded while it runs can judge it too. Borrows
/// everything.
class Permit {
 public:
  Permit(Services& services, const Client& client, const Journal& journal)
      : services_(services), client_(client), journal_(journal) {}

  /// `request` is null for a tunnel.
  void note_allowed(const upstream::Target& target, const http::RequestHead* request);
  /// Every request needs this too.
  void note_bound(const policy::Bindings& bindings, const OperationStep& operation) {
    bindings_ = &bindings;
    operation_ = &operation;
  }
  /// Reviews too: there may have been a reload while it was connecting.
  Status note_address(const IpAddress& address) {
    address_ = address;
    return review();
  }

  /// Fails if the policy now in force would not allow the exchange. One comparison, unless there has been a reload.
  Status review() const { return services_.snapshot.get() == &journal_.snapshot() || !target_ ? Status() : judge(); }

 private:
  Status judge() const;
  Result<const policy::Rule*> rule_for_request(const policy::Tool& tool) const;
  Status judge_bindings(const policy::Bindings& now) const;
  Result<const policy::Rule*> rule_for_tunnel(const policy::Tool& tool) const;

  Services& services_;
  const Client& client_;
  const Journal& journal_;
  std::optional<upstream::Target> target_;
  const http::RequestHead* request_ = nullptr;
  const policy::Bindings* bindings_ = nullptr;
  const OperationStep* operation_ = nullptr;
  bool has_body_ = false;
  std::optional<IpAddress> address_;
};

}  // namespace penstock::pipeline
