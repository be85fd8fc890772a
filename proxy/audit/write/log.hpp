#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/audit/write/rotation.hpp"

namespace penstock::audit {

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

/// The log's settings. All but the key need a regular file.
struct Keeping {
  std::string_view key;  // Of the chain. Empty: none. It need not outlive `Log::open`.
  bool sync = false;
  std::optional<Rotation> rotation;
  bool reopens = false;  // If the file is moved or deleted, the chain runs on in a new one at its path.
  bool shared = false;   // Other processes may write the file too, in one chain. Not with `rotation` or `reopens`.
};

/// Called on the log's thread, with whether the records are on disk.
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

  /// Never waits for the destination. False if the record had to be dropped.
  bool write(const Record& record);
  /// With `sync`: puts every record that was accepted so far on disk, and then calls `done`. Never waits. Commits that
  /// come together share one sync.
  void commit(Committed done);

  /// False while the destination fails or the backlog is full: refuse new work. Accepted records are kept and retried.
  bool available() const;

 private:
  Log(std::unique_ptr<Writer> writer, const Clock& clock);

  std::unique_ptr<Writer> writer_;
  const Clock& clock_;
};

}  // namespace penstock::audit
