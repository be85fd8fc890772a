#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "proxy/audit/chain.hpp"
#include "proxy/audit/destination.hpp"
#include "proxy/audit/log.hpp"

namespace penstock::audit {

/// The log's queue and the thread that empties it. The thread sleeps while there is nothing to write, and is woken
/// once for a batch.
class Writer {
 public:
  Writer(Destination destination, Chain chain, const Clock& clock, Bounds bounds, Report report);
  ~Writer();

  /// A record's members and a newline. From any thread.
  void enqueue(std::string_view line);
  bool available() const { return !failing_ && !full_; }

 private:
  // These run on the writer's thread.
  void run();
  bool take_batch(std::string& batch);
  bool deliver(std::string_view& output);
  void release(std::size_t size);
  void announce_change(std::string_view cause);
  void tell_operator(std::string_view message) const;

  const Destination destination_;
  const Result<Destination> stderr_;
  const Report report_;
  const Clock& clock_;
  const Bounds bounds_;
  Chain chain_;
  bool announced_available_ = true;

  std::atomic<bool> failing_ = false;
  std::atomic<bool> full_ = false;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;  // Guards the next three, and changes to full_ and closing_.
  std::string queue_;
  std::size_t backlog_ = 0;  // Bytes queued, or taken and not yet written.
  std::size_t lost_ = 0;
  std::condition_variable wake_;

  std::thread thread_;
};

}  // namespace penstock::audit
