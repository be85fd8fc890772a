#pragma once

#include <span>

#include "policy/protocols/summary.hpp"
#include "policy/rules/rule.hpp"
#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/refusal.hpp"

namespace penstock::pipeline {

using policy::BindingRules;

/// Checks one exchange against the rules of one protocol. Each folder of proxy/protocols defines one.
class ProtocolCheck {
 public:
  virtual ~ProtocolCheck() = default;

  /// Parses the operation from the filtered head and body, buffering as much of the body as it needs. Fails if the
  /// operation is unclear. It may change fields that affect the response, such as Accept-Encoding.
  virtual net::Task<Status> read(http::RequestHead& request, HeldBody& body) = 0;
  /// Whether the rules permit what was read. Called once `read` has succeeded, and again after a reload with the new
  /// policy's rules, which must not be kept.
  virtual Status judge(BindingRules rules) const = 0;
  /// The new rules of a reload have permitted what was read, and apply to the rest of the response.
  virtual void follow(BindingRules /*rules*/) {}

  /// Describes the operation for the audit record, even if `read` failed. Add "kind" first.
  virtual void summarise(protocols::Summary& summary) const = 0;

  /// Whether the request only prepares for an operation, as git's discovery does. Such a request needs no approval.
  virtual bool is_preliminary(BindingRules /*asking*/) const { return false; }

  /// Rewrites a refusal from any phase in the protocol's own error format. The message is masked already, and the
  /// caller sets the length afterwards. `read` may have failed, or not have run.
  virtual void recast(const Error& /*error*/, Refusal& /*refusal*/) const {}
  /// Whether the client would not read a recast refusal until it has sent its whole body.
  virtual bool listens_only_after_sending() const { return false; }

  /// Returns a source that replaces the final response's body, and updates the head to match. The secret filter runs
  /// after it. Both arguments outlive the source.
  virtual net::Task<Result<http::Source*>> filter_response(http::ResponseHead& /*head*/, http::Source& body) {
    co_return &body;
  }
};

}  // namespace penstock::pipeline
