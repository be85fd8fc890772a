#pragma once

#include <span>
#include <string>
#include <vector>

#include "policy/protocols/summary.hpp"
#include "policy/rules/rule.hpp"
#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/refusal.hpp"

namespace penstock::pipeline {

using policy::BindingRules;

class SecretFilter;
struct RequestContext;

/// The exchange that a check belongs to. All of it outlives the check.
struct CheckSetting {
  RequestContext& context;
  SecretFilter& outbound;
  const policy::Rule& rule;  // The one that allowed the request.
  const Host& host;
};

/// Checks a WebSocket's messages, each of them whole.
class MessageCheck {
 public:
  virtual ~MessageCheck() = default;
  /// Judges a client's message, masks it, and gives what to send. An error ends the WebSocket.
  virtual net::Task<Result<std::vector<std::string>>> send(std::string message) = 0;
  /// Gives what goes to the client in place of the upstream's message.
  virtual net::Task<Result<std::vector<std::string>>> receive(std::string message) = 0;
  /// The last message for a client whose WebSocket the proxy ends. The error is masked already.
  virtual std::string farewell(const Error& error) const = 0;
};

/// Checks one exchange against the rules of one protocol. Each folder of proxy/protocols defines one.
class ProtocolCheck {
 public:
  virtual ~ProtocolCheck() = default;

  /// Called once, before `read`.
  virtual void attach(const CheckSetting& /*setting*/) {}
  /// If so, `read` gets the body unfiltered, and must mask it and `replace` it.
  virtual bool masks_the_body() const { return false; }
  /// Null unless it can check a WebSocket.
  virtual MessageCheck* messages() { return nullptr; }

  /// Parses the operation from the filtered head and body, buffering as much of the body as it needs. Fails if the
  /// operation is unclear. It may change fields that affect the response, such as Accept-Encoding.
  virtual net::Task<Status> read(http::RequestHead& request, HeldBody& body) = 0;
  /// Whether the rules permit what was read. Called once `read` has succeeded, and again after a reload with the new
  /// policy's rules, which must not be kept.
  virtual Status judge(BindingRules rules) const = 0;
  /// The new rules of a reload have permitted what was read, and apply to the rest of the response.
  virtual void follow(BindingRules /*rules*/) {}

  /// Takes from limits of its own, when the others have been taken and nothing has been sent.
  virtual net::Task<Status> reserve() { co_return Status(); }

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
