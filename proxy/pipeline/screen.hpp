#pragma once

#include <memory>

#include "policy/redaction/scanner.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

enum class Direction { request, response };

/// What is known of some bytes before they are seen. A mask would break fragile ones: binary, or under a checksum.
enum class Nature { text, unknown, fragile };

/// Keeps secrets out of one direction of one exchange, and notes what it finds. Responses are scanned for known
/// secrets alone, whatever their nature.
class Screen {
 public:
  Screen(Direction direction, redaction::Action action, redaction::KnownSecrets::View& secrets, Journal& journal)
      : direction_(direction), action_(action), secrets_(secrets), matcher_(secrets.matcher()), journal_(journal) {}

  Status check(http::RequestHead& request, const Host& host);
  Status check(http::ResponseHead& response);
  Status check_trailers(http::Fields& trailers);

  std::string_view tool() const { return journal_.tool(); }
  redaction::Action action() const { return action_; }
  bool is_active() const { return matcher_->is_active(treatment(Nature::text)); }
  redaction::Treatment treatment(Nature nature) const;
  redaction::Scanner new_scanner(Nature nature) const;
  redaction::Scanner new_scanner(redaction::Treatment treatment) const { return {*matcher_, treatment}; }
  /// Unlike the scanners above, it is sure to know the secrets that were added after the screen was made.
  const std::shared_ptr<const redaction::Matcher>& latest_matcher() { return secrets_.matcher(); }

  /// Gives the error for a body that must be cut.
  Status note_body(const redaction::Findings& findings);
  Error unscannable(std::string_view why) const;

 private:
  Status check_text(std::span<char> text, std::string_view where, redaction::Treatment treatment);
  Status check_names(http::RequestHead& request, const Host& host);
  Status check_target(http::RequestHead& request, const Host& host);
  Status check_query(std::span<char> query, const Host& host);
  Status check_authentication(std::span<char> field, const Host& host);
  Status check_fields(http::Fields& fields, std::string_view where);
  Status note(const redaction::Findings& findings, std::string_view where);
  bool is_request() const { return direction_ == Direction::request; }

  Direction direction_;
  redaction::Action action_;
  redaction::KnownSecrets::View& secrets_;
  std::shared_ptr<const redaction::Matcher> matcher_;
  Journal& journal_;
};

}  // namespace penstock::pipeline
