#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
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
  struct Setup {
    Destination destination;
    Chain chain;
    Chain::Resumption resumption;
    bool is_file;  // A regular one, opened by its path.
    Result<std::unique_ptr<Spool>> spool = std::unique_ptr<Spool>();
  };

  Writer(Setup setup, const Clock& clock, Bounds bounds, Report report, const Keeping& keeping);
  ~Writer();

  /// A record's members and a newline. From any thread, as are the rest of these.
  bool enqueue(std::string_view line, Cell replaced = Cell::none);
  Cell spool(std::string_view line);
  void drop(Cell cell);
  void mend_spool();
  bool is_file() const { return is_file_; }
  void commit(Committed done);
  void share(Committed done);
  void unshare();
  bool available() const { return !failing_ && !full_; }

 private:
  /// Queues what the last process left in the spool. Gives the message for the operator, if there is one.
  std::string recover();
  std::string note_unclean_stop(const Spool::Remains& remains);

  // These run on the writer's thread. Those that give a bool give false when they give up, as the log closes.
  bool run(const Chain::Resumption& resumption);
  bool take_batch(std::string& batch);
  bool write_batch(std::string_view& batch);
  /// Queues what killed processes left in the log's other spools. False if a live process has one.
  bool recover_others();
  bool move_with_the_other();
  /// Takes the file for this process alone, if that is wanted and no other has it any more.
  bool end_sharing();
  bool seeks_sole_use() const { return shared_ && !wants_sharing_; }
  bool catch_up();
  bool report_truncation(std::uint64_t size);
  bool write_slice(std::string_view& batch);
  bool deliver_records(std::size_t size, std::size_t count);
  bool deliver(std::size_t size);
  bool rotate(std::uint64_t last_number);
  bool reopen();
  void write_next_to(Destination next);
  bool sync();
  /// Repeats the step until it says that it has got somewhere.
  bool persist(const std::function<Result<bool>()>& step);
  void settle_commits(bool on_disk);
  bool give_up(std::string_view batch);
  void pass_on(const std::string& lines) const;
  void release(std::size_t size);
  void announce_change(std::string_view cause);
  void tell_operator(std::string_view message) const;

  Destination destination_;
  const Result<Destination> stderr_;
  const Report report_;
  const Clock& clock_;
  const Bounds bounds_;
  const bool is_file_;
  const bool syncs_;
  const bool reopens_;
  bool shared_;  // Whether the file is written in turns.
  RecentLines* const recent_;
  const std::function<void(std::string_view)> on_written_;
  const std::optional<Rotation> rotation_;
  Chain chain_;
  std::string output_;
  std::string_view unwritten_;            // Chained lines that the destination has yet to take.
  std::vector<Committed> batch_commits_;  // They wait for the batch that is being written.
  std::deque<Cell> batch_cells_;          // One for each of its records that is not written yet.
  bool name_is_synced_ = false;
  std::uint64_t excused_size_ = 0;                 // The file's size when rotation last failed.
  std::optional<std::uint64_t> size_after_batch_;  // If the file has another size, someone else has changed it.
  bool announced_available_ = true;

  std::atomic<bool> wants_sharing_;
  std::atomic<bool> shares_stream_;
  std::atomic<bool> failing_ = false;
  std::atomic<bool> full_ = false;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;              // Guards the next seven, and changes to full_ and closing_.
  std::unique_ptr<Spool> spool_;  // May be null.
  bool is_spool_lost_ = false;
  std::string queue_;
  std::deque<Cell> cells_;  // One for each record in the queue.
  std::vector<Committed> commits_;
  std::size_t backlog_ = 0;  // Bytes queued, or taken and not yet written.
  std::size_t lost_ = 0;
  std::condition_variable wake_;

  std::thread thread_;
};

}  // namespace penstock::audit
