#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/task.hpp"

namespace penstock::upstream {
class Connector;
}

namespace penstock::server {

/// Posts events, one at a time, from bounded queues. Requests for approval and freezes go first, and are tried again.
/// Safe on any thread; it must outlive the workers.
class Webhook {
 public:
  static constexpr std::size_t max_queued = 100;
  static constexpr std::size_t max_queued_approvals = 4096;
  static constexpr int max_attempts = 8;
  static constexpr int burst = 10;
  static constexpr Duration interval = std::chrono::seconds(1);
  static constexpr Duration time_limit = std::chrono::seconds(10);

  struct Target {
    policy::Webhook settings;
    Secret url;
  };
  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t failed = 0;
    std::uint64_t dropped = 0;
  };

  /// Reads the URL if it is a reference, and makes that a known secret.
  static Result<std::shared_ptr<const Target>> load(const policy::Webhook& settings, redaction::KnownSecrets& known);

  Webhook(const redaction::KnownSecrets& secrets, std::function<void(const std::string&)> report)
      : secrets_(secrets), report_(std::move(report)) {}

  /// Null turns it off.
  void aim(std::shared_ptr<const Target> target);
  /// Queues the record's event, if it has one that is wanted. Never waits for the receiver.
  void note(const audit::Record& record);
  /// Sends until it is cancelled. Start it once.
  net::Task<> run(upstream::Connector& connector);
  Counts counts() const;

 private:
  struct Post {
    std::shared_ptr<const Target> target;
    std::string body;
    int attempts_left = 1;
    Instant not_before;
  };

  std::optional<Post> take();
  bool has_approvals() const;
  void try_again(Post post);
  void note_outcome(const std::string& failure);

  const redaction::KnownSecrets& secrets_;
  std::function<void(const std::string&)> report_;
  std::atomic<bool> on_ = false;
  mutable std::mutex mutex_;  // Guards the next six.
  std::shared_ptr<const Target> target_;
  std::deque<std::string> queue_;
  std::deque<Post> approvals_;
  Counts counts_;
  std::uint64_t untold_drops_ = 0;
  net::Loop* sender_ = nullptr;
  net::Signal queued_;  // These two belong to the sender's thread.
  std::string reported_failure_;
};

}  // namespace penstock::server
