#pragma once

#include "policy/protocols/model/api.hpp"
#include "policy/protocols/model/request.hpp"
#include "policy/rules/price.hpp"
#include "proxy/limits/allowance.hpp"
#include "proxy/pipeline/admit/protocol_check.hpp"

namespace penstock::pipeline {

/// The account of one call to a model: it reserves an estimate, gathers the reply's usage, and settles the budgets and
/// the record once. Borrows the setting's parts.
class ModelCall {
 public:
  /// The budgets are the tool's, the allowing rule's, and those of the rules that bind the call.
  ModelCall(const CheckSetting& setting, BindingRules rules, const protocols::ModelRequest& request);
  ModelCall(const ModelCall&) = delete;
  /// A call that is still open keeps its estimate, since the vendor may have done all that was asked.
  ~ModelCall() { close(false); }

  /// `kept_input` is the most that the vendor may add from a context that it keeps.
  net::Task<Status> reserve(const protocols::ModelRequest& request, protocols::ModelEndpoint::Work work,
                            std::uint64_t kept_input);
  void note(const Usage& reported);
  /// The reply has ended. If it gave no usage, the estimate stays.
  void finish() { close(has_usage_); }
  /// The vendor never got the call, or refused it.
  void cancel();

 private:
  limits::Allowance::Cost cost_of(const Usage& usage) const;
  void close(bool is_complete);

  RequestContext& context_;
  limits::Allowance allowance_;
  const policy::Price* price_;  // May be null.
  Usage usage_;
  bool has_usage_ = false;
  bool is_open_ = false;
};

}  // namespace penstock::pipeline
