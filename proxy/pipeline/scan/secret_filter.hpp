#pragma once

#include <memory>

#include "policy/redaction/scanner.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

enum class Direction { request, response };

/// The kind of data, as its head describes it. Masking would corrupt `unmaskable` data: binary, or under a checksum.
enum class Content { text, unknown, unmaskable };

/// Keeps secrets out of one direction of one exchange, and notes what it finds. Responses are scanned for known
/// secrets alone, whatever their content.
class SecretFilter {
 public:
  SecretFilter(Direction direction, redaction::Action action, RequestContext& context)
      : direction_(direction), action_(action), matcher_(context.services.secrets.matcher()), context_(context) {}

  Status check(http::RequestHead& request, const Host& host);
  Status check(http::ResponseHead& response);
  Status check_trailers(http::Fields& trailers);
  /// For a place where the client's own key belongs. `where` must be a literal.
  Status check_login(std::span<char> text, const Host& host, std::string_view where);

  /// For data whose guesses have been dealt with already.
  SecretFilter without_detectors() const {
    SecretFilter copy = *this;
    copy.detects_ = false;
    return copy;
  }

  const net::AccountPtr& account() const { return context_.account(); }
  redaction::Action action() const { return action_; }
  bool is_active() const { return matcher_->is_active(treatment(Content::text)); }
  redaction::Treatment treatment(Content content) const;
  redaction::Scanner new_scanner(Content content) const;
  redaction::Scanner new_scanner(redaction::Treatment treatment) const { return {*matcher_, treatment}; }
  /// The current matcher, which also knows the secrets that were added after the filter was made.
  const std::shared_ptr<const redaction::Matcher>& latest_matcher() { return context_.services.secrets.matcher(); }

  /// Gives the error for a body that must be cut.
  Status note_body(const redaction::Findings& findings);
  Error unscannable(std::string_view why) const;

 private:
  Status check_text(std::span<char> text, std::string_view where, redaction::Treatment treatment);
  Status check_names(http::RequestHead& request, const Host& host);
  Status check_target(http::RequestHead& request, const Host& host);
  Status check_query(std::span<char> query, const Host& host);
  Status check_fields(http::Fields& fields, std::string_view where);
  Status note(const redaction::Findings& findings, std::string_view where);
  bool is_request() const { return direction_ == Direction::request; }

  Direction direction_;
  redaction::Action action_;
  bool detects_ = true;
  std::shared_ptr<const redaction::Matcher> matcher_;
  RequestContext& context_;
};

}  // namespace penstock::pipeline
