#pragma once

#include <memory>
#include <string>

#include "proxy/net/signal.hpp"

namespace penstock::pipeline {

/// An open stream of MCP's older SSE transport. There a client reads every answer from its stream, and nothing from the
/// reply to a POST, so a refusal has to be put into the stream. That may be on another worker.
class LegacyStream {
 public:
  /// Names a stream by its client, and the URL that the server gave for its POSTs.
  static std::string key_of(std::string_view client, std::string_view url);
  /// The URL, if the text starts a stream of that transport and has its whole first event.
  static std::string_view endpoint_in(std::string_view text);
  /// Safe on any thread. False if there is no such stream.
  static bool deliver(const std::string& key, const std::string& json);

  explicit LegacyStream(std::string key);
  LegacyStream(const LegacyStream&) = delete;
  ~LegacyStream();

  /// The events that were delivered, and that the owner has yet to take.
  std::string& pending() { return mailbox_->pending; }
  net::Signal& arrived() { return mailbox_->arrived; }

 private:
  struct Mailbox {
    std::string pending;
    net::Signal arrived;
  };
  struct Directory;
  static Directory& directory();

  std::string key_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
};

}  // namespace penstock::pipeline
