#pragma once

#include <memory>
#include <vector>

#include "policy/binding.hpp"
#include "proxy/pipeline/journal.hpp"
#include "proxy/pipeline/operation_check.hpp"

namespace penstock::pipeline {

/// The checks that one exchange's binding rules call for. Most have none, and then this holds no memory.
class OperationStep {
 public:
  /// The rules are the journal's snapshot's, so a check may keep them.
  Status open(const policy::Bindings& bindings, const http::RequestHead& request, Duration idle_timeout);
  bool empty() const { return checks_.empty(); }

  /// Reads the request, names its operation in the record, and judges it.
  net::Task<Status> check(http::RequestHead& request, HeldBody& body, redaction::KnownSecrets::View& secrets,
                          Journal& journal);
  /// These two are for after `check`. The summary is the record's `operation`, or empty.
  std::string_view summary() const { return summary_; }
  bool is_preliminary(BindingRules asking) const;
  /// Fails if what has been read so far would not pass the rules of a policy that was loaded since.
  Status review(const policy::Bindings& now) const;

  net::Task<Result<http::Source*>> filter_response(http::ResponseHead& head, http::Source& body);
  void recast(const Error& error, Refusal& refusal) const;
  bool listens_only_after_sending() const;

  using RuleList = std::vector<const policy::Rule*> policy::Bindings::*;

 private:
  struct Entry {
    RuleList list;
    std::vector<const policy::Rule*> rules;
    std::unique_ptr<OperationCheck> check;
    bool has_read = false;
  };

  std::vector<Entry> checks_;
  std::string summary_;
};

}  // namespace penstock::pipeline
