#pragma once

#include <span>

#include "policy/operations/summary.hpp"
#include "policy/rule.hpp"
#include "proxy/pipeline/held_body.hpp"
#include "proxy/pipeline/refusal.hpp"

namespace penstock::pipeline {

/// Rules of one kind that bind a request. Never empty.
using BindingRules = std::span<const policy::Rule* const>;

/// Holds one exchange to the rules of one protocol. A new kind is a line in the table in operation_step.cpp.
class OperationCheck {
 public:
  virtual ~OperationCheck() = default;

  /// Learns what the request asks for, holding as much of the body as that takes. Head and body have been screened.
  /// Fails only if that cannot be told. It may change fields that bear on the response, such as Accept-Encoding.
  virtual net::Task<Status> read(http::RequestHead& request, HeldBody& body) = 0;
  /// Whether the rules permit what was read. Called once `read` has succeeded, and again after a reload with the new
  /// policy's rules, which must not be kept.
  virtual Status judge(BindingRules rules) const = 0;
  /// For the record, however `read` ended. Add "kind" first.
  virtual void summarise(operations::Summary& summary) const = 0;

  /// Whether what was read only prepares for an operation, as git's discovery does, so that the rules which ask for
  /// approval need not.
  virtual bool is_preliminary(BindingRules /*asking*/) const { return false; }

  /// Puts any refusal, of any phase, into the protocol's own form. The message is masked already, and the length is
  /// set afterwards. `read` may have failed, or not have run.
  virtual void recast(const Error& /*error*/, Refusal& /*refusal*/) const {}
  /// Whether the client would not read a recast refusal until it has sent its whole body.
  virtual bool listens_only_after_sending() const { return false; }

  /// Gives the source to read in place of a final response's body, and mends the head to describe it. The screen comes
  /// after. Both arguments outlive the reading.
  virtual net::Task<Result<http::Source*>> filter_response(http::ResponseHead& /*head*/, http::Source& body) {
    co_return &body;
  }
};

}  // namespace penstock::pipeline
