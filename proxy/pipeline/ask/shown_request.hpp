#pragma once

#include "policy/redaction/matcher.hpp"
#include "proxy/approvals/queue.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/request_context.hpp"

// What a person is shown of a request that waits. Secrets are masked, even if the rule lets them pass.
namespace penstock::pipeline {

/// Masks keep the length, and the person is told if one hides anything.
class Masker {
 public:
  explicit Masker(const redaction::Matcher& secrets) : secrets_(secrets) {}

  std::string text(std::string_view sent) { return noted(secrets_.masked_for_log(sent), sent); }
  std::string target(std::string_view sent);
  approvals::Request::Fields fields(const http::Fields& sent);
  bool has_hidden() const { return has_hidden_; }
  /// For a text that is masked already.
  std::string noted(std::string shown, std::string_view sent) {
    has_hidden_ = has_hidden_ || shown != sent;
    return shown;
  }

 private:
  const redaction::Matcher& secrets_;
  bool has_hidden_ = false;
};

/// Who asks, for what, and why. An empty target stands for a raw connection.
approvals::Request show_request(const RequestContext& context, const Destination& destination, std::string_view method,
                                std::string_view target, std::string_view justification, Masker& mask);

approvals::Asker asker_of(const RequestContext& context);

}  // namespace penstock::pipeline
