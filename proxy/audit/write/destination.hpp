#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::audit {

/// Where the log's lines go: a file, pipe, socket or terminal. A slow reader cannot block the writer.
class Destination {
 public:
  enum class Writers { one, many };

  /// Keeps the other writers of a shared file waiting for as long as it lives.
  class Turn {
   public:
    explicit Turn(const Descriptor& file);
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    int file_;
  };

  /// Appends. A regular file is made 0600 if it is new. It is locked against all other writers, or, for `many`, against
  /// a writer that would be the only one. Those that share it write only during a Turn.
  static Result<Destination> open(const std::string& path, Writers writers = Writers::one);
  /// Whether no other process has this shared file open. Call it during a Turn.
  bool is_only_writer() const;
  /// Lets processes that open it for `many` write it too.
  void share() const;
  /// Undoes that, unless another process has the file open. Call it during a Turn.
  bool claim() const;
  /// For a stream that another process writes too, where a long line takes several writes. False if that process has
  /// the lock. A stream that cannot be locked counts as locked.
  bool try_lock_stream() const;
  void unlock_stream() const;
  /// Stdout or stderr, with its flags left alone: other processes share them.
  static Result<Destination> inherit(int number, std::string name);

  /// How many bytes were taken: none if a reader has made no room within a moment.
  Result<std::size_t> write_some(std::string_view lines) const;

  // These are for a regular file that was opened by its path.
  Status sync() const;
  /// Syncs its directory, without which a power cut could lose a new file whole.
  Status sync_name() const;
  std::uint64_t size() const;
  /// Whether its path now leads to another file, or to none.
  bool is_displaced() const;
  bool is_deleted() const;

  const std::string& name() const { return name_; }
  const Descriptor& descriptor() const { return descriptor_; }
  bool is_regular_file() const { return is_regular_file_; }

 private:
  Destination(Descriptor descriptor, std::string name);

  Descriptor descriptor_;
  std::string name_;
  bool is_regular_file_;
};

}  // namespace penstock::audit
