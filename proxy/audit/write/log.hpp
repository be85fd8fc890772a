#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/audit/write/refusal_counts.hpp"
#include "proxy/audit/write/rotation.hpp"
#include "proxy/audit/write/spool.hpp"

namespace penstock::audit {

class RecentLines;
class Writer;

struct Bounds {
  /// With this many bytes waiting, the log is unavailable.
  std::size_t backlog = std::size_t{8} << 20;
  /// Exchanges that were already open may still add records, up to this many bytes. Beyond it records are counted,
  /// and the count is logged in their place.
  std::size_t memory = std::size_t{64} << 20;
  /// How long destruction waits for a destination that takes nothing.
  Duration last_flush = std::chrono::seconds(2);
};

/// The log's settings. `sync`, `rotation`, `reopens` and `shared` need a regular file.
struct Keeping {
  std::string_view key;  // Of the chain. Empty: none. It need not outlive `Log::open`.
  bool sync = false;
  std::optional<Rotation> rotation;
  bool reopens = false;  // If the file is moved or deleted, the chain runs on in a new one at its path.
  bool shared = false;   // Other processes may write the file too, in one chain. Not with `rotation` or `reopens`.
  RecentLines* recent = nullptr;                           // Gets a copy of what is written.
  std::function<void(std::string_view lines)> on_written;  // So does this, on the log's thread. May be empty.
  std::string_view replica;  // Named in every record, unless it is empty. It need not outlive `Log::open`.
  /// For a process that takes over from another, that one's `Log::key_check`. If that process has called `share` on the
  /// same file, both write one chain, and this one has the file to itself once the other has gone.
  std::optional<std::string> joins;
};

/// Called on the log's thread, with whether the records were written.
using Committed = std::function<void(bool on_disk)>;

/// Takes messages for the operator, on the log's thread. Empty: they go to stderr.
using Report = std::function<void(const std::string&)>;

/// The chained JSON Lines log. Records are formatted on the caller's thread and written within 100 ms by one thread
/// that the log owns. Safe on any thread. The clock must outlive it.
class Log {
 public:
  /// Carries on the chain of the file at `path`, which no other process may be writing unless both share it. With
  /// no path, starts a new chain on stdout.
  static Result<std::unique_ptr<Log>> open(const std::optional<std::string>& path, const Clock& clock,
                                           Bounds bounds = {}, Report report = {}, const Keeping& keeping = {});

  /// Writes what is waiting, and reports if it could not.
  ~Log();

  /// The digest for records that bring none.
  void set_policy(std::string digest);

  /// Never waits for the destination. False if the record had to be dropped. `replaced` is from `spool`.
  bool write(const Record& record, Cell replaced = Cell::none);
  /// The same for an exchange that was refused, or reached nobody. If its client has many such, it may only be
  /// counted, unless it `has_begun` in the log.
  void write_refusal(std::string_view client, const Record& record, Cell replaced, bool has_begun);
  /// Whether the client has so many that they are being counted, or soon will be.
  bool is_counting(std::string_view client);
  /// Writes what was counted, and mends a spool that was deleted. Call it once a second, and last.
  void keep_house();

  /// Whether it is a file, which should have a trace of all that left even if the process is killed.
  bool is_file() const;
  /// Keeps a record that reaches the log only if the process dies before it is replaced or dropped. With `none` it is
  /// not kept, so write and commit it.
  Cell spool(const Record& record);
  void drop(Cell cell);
  /// Writes every record that was accepted so far, with `sync` to the disk itself, and then calls `done`. Never waits.
  /// Commits that come together share one write.
  void commit(Committed done);

  /// Lets another process join the log, and then calls `done`. A file is neither rotated nor reopened from then on.
  void share(Committed done);
  /// Undoes that as soon as no other process has the file.
  void unshare();
  /// Equal for two logs only if their chains have one key, which it does not reveal.
  const std::string& key_check() const { return key_check_; }

  /// False while the destination fails or the backlog is full: refuse new work. Accepted records are kept and retried.
  bool available() const;

 private:
  Log(std::unique_ptr<Writer> writer, const Clock& clock, std::string key_check);

  /// With a newline. It lasts until this thread's next call.
  std::string_view line_of(const Record& record) const;

  std::unique_ptr<Writer> writer_;
  RefusalCounts refusals_;
  const Clock& clock_;
  const std::string key_check_;
  mutable std::mutex policy_mutex_;
  std::string policy_;
};

}  // namespace penstock::audit
