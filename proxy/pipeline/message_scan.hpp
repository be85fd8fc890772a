#pragma once

#include <optional>

#include "proxy/pipeline/screen.hpp"

namespace penstock::pipeline {

/// Scans a run of messages. Each is scanned afresh, so that its neighbours do not change a key's shape and secrets
/// added meanwhile are known. What then goes out is watched for a known secret that spans messages.
class MessageScan {
 public:
  explicit MessageScan(Screen& screen)
      : screen_(screen), across_(screen.new_scanner(redaction::Treatment::known_only(screen.action()).in_binary())) {}

  /// The nature counts at a message's first piece. Nothing is held back past its last.
  Result<redaction::Scanner::Output> feed(std::span<char> piece, Nature nature, bool ends_message);

 private:
  Screen& screen_;
  std::shared_ptr<const redaction::Matcher> matcher_;  // Of `message_`.
  std::optional<redaction::Scanner> message_;
  redaction::Scanner across_;
  bool in_message_ = false;
};

}  // namespace penstock::pipeline
