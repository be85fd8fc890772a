#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "proxy/audit/write/chain.hpp"
#include "proxy/audit/write/destination.hpp"
#include "proxy/audit/write/log.hpp"

namespace penstock::audit {

/// The log's queue and the thread that empties it. The thread sleeps while there is nothing to write, and is woken
/// once for a batch.
class Writer {
 public:
  Writer(Destination destination, Chain chain, Chain::Resumption resumption, const Clock& clock, Bounds bounds,
         Report report, const Keeping& keeping);
  ~Writer();

  /// A record's members and a newline. From any thread, as are the next two.
  bool enqueue(std::string_view line);
  void commit(Committed done);
  bool available() const { return !failing_ && !full_; }

 private:
  // These run on the writer's thread. Those that give a bool give false when they give up, as the log closes.
  void run(const Chain::Resumption& resumption);
  bool take_batch(std::string& batch);
  bool write_batch(std::string_view& batch);
  bool catch_up();
  bool write_slice(std::string_view& batch);
  bool deliver(std::size_t size);
  bool rotate(std::uint64_t last_number);
  bool reopen_if_displaced();
  void write_next_to(Destination next);
  bool sync();
  /// Repeats the step until it says that it has got somewhere.
  bool persist(const std::function<Result<bool>()>& step);
  void settle_commits(bool on_disk);
  void give_up(std::string_view batch);
  void release(std::size_t size);
  void announce_change(std::string_view cause);
  void tell_operator(std::string_view message) const;

  Destination destination_;
  const Result<Destination> stderr_;
  const Report report_;
  const Clock& clock_;
  const Bounds bounds_;
  const bool syncs_;
  const bool reopens_;
  const bool shared_;
  const std::optional<Rotation> rotation_;
  Chain chain_;
  std::string output_;
  std::string_view unwritten_;            // Chained lines that the destination has yet to take.
  std::vector<Committed> batch_commits_;  // They wait for the batch that is being written.
  bool name_is_synced_ = false;
  std::uint64_t excused_size_ = 0;                // The file's size when rotation last failed.
  std::optional<std::uint64_t> size_after_turn_;  // If a shared file has another size, someone else has written.
  bool announced_available_ = true;

  std::atomic<bool> failing_ = false;
  std::atomic<bool> full_ = false;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;  // Guards the next four, and changes to full_ and closing_.
  std::string queue_;
  std::vector<Committed> commits_;
  std::size_t backlog_ = 0;  // Bytes queued, or taken and not yet written.
  std::size_t lost_ = 0;
  std::condition_variable wake_;

  std::thread thread_;
};

}  // namespace penstock::audit
