#pragma once

#include <optional>
#include <string>

#include "policy/rules/policy.hpp"
#include "proxy/pipeline/record/body_sample.hpp"

namespace penstock::pipeline {

/// What `detail: headers` and `detail: bodies` add to the record of one exchange. It keeps copies as they came, and
/// masks them last, when every secret that the exchange used is known.
class Transcript {
 public:
  /// Null at `detail: metadata`. The rule, which may be null, must outlive it.
  static std::unique_ptr<Transcript> start(const policy::Audit& audit, const policy::Rule* rule,
                                           const http::RequestHead& request);

  /// Each gives the source to read in place of `body`.
  http::Source& follow_request(const http::Head& head, http::Source& body, const redaction::Matcher& secrets);
  http::Source& follow_response(const http::Head& head, http::Source& body, const redaction::Matcher& secrets);

  /// The most memory that its samples can come to hold.
  std::size_t footprint() const { return max_body_ == 0 ? 0 : 2 * (max_body_ + BodySample::usual_overhead); }
  /// For Record::extra.
  std::string members(const redaction::Matcher& secrets) const;

 private:
  http::Source& sample(std::optional<BodySample>& into, const http::Head& head, http::Source& body,
                       const redaction::Matcher& secrets) const;
  void append_fields(std::string& out, std::string_view opening, const http::Fields& fields,
                     const redaction::Matcher& secrets) const;
  bool is_omitted(std::string name) const;

  std::size_t max_body_ = 0;                        // 0: no bodies.
  const policy::Credential* credential_ = nullptr;  // A client's own key belongs in its fields too.
  std::string target_;
  http::Fields request_fields_;
  std::optional<http::Fields> response_fields_;
  std::optional<BodySample> request_body_;
  std::optional<BodySample> response_body_;
};

}  // namespace penstock::pipeline
