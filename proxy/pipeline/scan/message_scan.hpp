#pragma once

#include <optional>

#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {

/// Scans a sequence of messages. Each starts a new scan, so that its neighbours cannot change a key's shape, and so
/// that newly added secrets are found. A second scan of the output catches a known secret that spans messages.
class MessageScan {
 public:
  explicit MessageScan(SecretFilter& filter)
      : filter_(filter), across_(filter.new_scanner(redaction::Treatment::known_only(filter.action()).in_binary())) {}

  /// `content` is read only at a message's first piece. The last piece releases all held bytes.
  Result<redaction::Scanner::Output> feed(std::span<char> piece, Content content, bool ends_message);

 private:
  SecretFilter& filter_;
  std::shared_ptr<const redaction::Matcher> matcher_;  // Of `message_`.
  std::optional<redaction::Scanner> message_;
  redaction::Scanner across_;
  bool in_message_ = false;
};

}  // namespace penstock::pipeline
