#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/net/loop_thread.hpp"
#include "proxy/telemetry/collector.hpp"
#include "proxy/telemetry/otlp.hpp"
#include "proxy/upstream/connector.hpp"

namespace penstock::telemetry {

/// Sends the audit log's lines to a collector, in order and in batches, from a bounded queue and on a thread of its
/// own. Safe on any thread.
class Exporter {
 public:
  static constexpr std::size_t max_queued_size = std::size_t{16} << 20U;
  static constexpr std::size_t max_batch_size = std::size_t{512} << 10U;
  static constexpr Duration gathering_time = std::chrono::seconds(1);
  static constexpr Duration first_backoff = std::chrono::milliseconds(500);
  static constexpr Duration longest_backoff = std::chrono::seconds(30);
  static constexpr Duration time_for_a_batch = std::chrono::minutes(5);
  static constexpr Duration last_flush = std::chrono::seconds(2);

  using Report = std::function<void(const std::string&)>;

  /// The secrets must outlive it. What it reports is masked for them.
  Exporter(Collector collector, Resource resource, const redaction::KnownSecrets& secrets, Report report)
      : collector_(std::move(collector)),
        resource_(std::move(resource)),
        secrets_(secrets),
        report_(std::move(report)) {}
  /// Tries once to send what waits, for `last_flush` at most.
  ~Exporter();

  /// Before anything else.
  Status start(const Clock& clock, const std::function<Result<upstream::Connector>()>& connect);
  /// Whole lines. Never waits: those that find the queue full are dropped.
  void add(std::string_view lines);

  std::uint64_t sent() const { return sent_; }
  std::uint64_t dropped() const { return dropped_; }

 private:
  net::Task<> run();
  net::Task<> deliver(std::vector<std::string> batch);
  /// Ends early if the exporter closes, or if `until_a_batch` and one is full.
  net::Task<> pause(Duration duration, bool until_a_batch);
  bool has_a_full_batch();
  std::vector<std::string> take_batch();
  void tell_operator(const std::string& complaint);

  const Collector collector_;
  const Resource resource_;
  const redaction::KnownSecrets& secrets_;
  const Report report_;
  std::atomic<std::uint64_t> added_ = 0, sent_ = 0, dropped_ = 0;
  std::mutex mutex_;  // Guards the next two.
  std::deque<std::string> queue_;
  std::size_t queued_size_ = 0;
  std::promise<void> ended_;
  // Only the exporter's thread uses these.
  bool is_closing_ = false;
  bool has_given_up_ = false;
  bool has_complained_ = false;
  net::Signal woken_;
  std::unique_ptr<net::LoopThread<upstream::Connector>> thread_;  // Last, since its tasks use all the rest.
};

}  // namespace penstock::telemetry
