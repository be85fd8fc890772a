#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/audit/write/destination.hpp"
#include "proxy/audit/write/line_hash.hpp"

namespace penstock::audit {

/// A record's place in the spool.
enum class Cell : std::uint16_t { none = UINT16_MAX };

/// The names that the spools of the log at `path`, which exists, can have. Each process that writes the log takes the
/// first that is free.
std::vector<std::string> spool_paths(const std::string& path);

/// A memory-mapped file beside the log, which holds records until the log does. What is put there outlives the process
/// at the cost of a copy, with no system call. For one thread at a time.
class Spool {
 public:
  static constexpr std::size_t cell_count = 2048;

  struct Kept {
    std::string members;
    Cell cell;
  };
  /// What a process left that did not close its log.
  struct Remains {
    std::vector<Kept> records;  // Those that the log lacks, oldest first. They are still in their cells.
    std::size_t unreadable = 0;
  };

  /// With a key, only its holder can put a record there, just as in the chain.
  static Result<std::unique_ptr<Spool>> open(const Destination& log, std::string_view key);
  Spool(const Spool&) = delete;
  ~Spool();

  struct Others {
    std::vector<std::unique_ptr<Spool>> abandoned;  // Only to be recovered and removed.
    bool is_any_in_use = false;
  };
  /// The log's other spools.
  Others others(const Destination& log) const;

  /// Unset after a clean stop. Call it once, before anything is put.
  std::optional<Remains> recover(const Destination& log);

  /// Gives `none` if the spool is full or the record too long.
  Cell put(std::string_view members);
  void free(Cell cell);
  /// Notes that the log is this long, and has no record that is in a cell.
  void note_log_size(std::uint64_t size);
  /// Makes the file anew if it was deleted or truncated. Gives whether it had to.
  Result<bool> mend();
  /// Deletes the file, which marks the stop as clean.
  void remove();

 private:
  struct Layout;

  /// Null if another process has it.
  static Result<std::unique_ptr<Spool>> map(std::string path, int flags, std::shared_ptr<LineHasher> keyed);
  Spool(std::string path, Descriptor file, Layout* mapped, std::shared_ptr<LineHasher> keyed);
  std::uint64_t tag_of(std::string_view members);

  std::string path_;
  Descriptor file_;  // Holds the lock.
  Layout* mapped_;
  std::shared_ptr<LineHasher> keyed_;  // Null without a key.
  std::vector<Cell> free_;             // The last is used first, so that few pages are ever touched.
  std::uint64_t last_serial_ = 0;
};

}  // namespace penstock::audit
