#pragma once

#include <memory>
#include <vector>

#include "policy/decide/binding.hpp"
#include "proxy/pipeline/admit/protocol_check.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// Runs the protocol checks of one exchange. Most exchanges have none, and then it allocates nothing.
class ProtocolStep {
 public:
  /// The rules are the context's snapshot's, so a check may keep them.
  Status open(const policy::Bindings& bindings, const http::RequestHead& request, const Services& services);
  bool empty() const { return checks_.empty(); }
  void attach(const CheckSetting& setting);
  bool masks_the_body() const { return !empty() && checks_.front().check->masks_the_body(); }
  /// For a WebSocket. Null if nothing checks its messages.
  MessageCheck* messages() const { return empty() ? nullptr : checks_.front().check->messages(); }

  /// Reads the request, names its operation in the record, and judges it.
  net::Task<Status> check(http::RequestHead& request, HeldBody& body, RequestContext& context);
  /// Call these two after `check`. The summary is the record's `operation`, or empty.
  std::string_view summary() const { return summary_; }
  bool is_preliminary(BindingRules asking) const;
  net::Task<Status> reserve();
  /// Judges the operation again after a reload, by the new policy's rules.
  Status review(const policy::Bindings& now) const;

  net::Task<Result<http::Source*>> filter_response(http::ResponseHead& head, http::Source& body);
  void recast(const Error& error, Refusal& refusal) const;
  bool listens_only_after_sending() const;

 private:
  struct Entry {
    std::size_t position;  // The protocol's, in the registry.
    std::vector<const policy::Rule*> rules;
    std::unique_ptr<ProtocolCheck> check;
    bool has_read = false;
  };

  std::vector<Entry> checks_;
  std::string summary_;
};

}  // namespace penstock::pipeline
