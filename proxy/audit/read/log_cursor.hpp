#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proxy/audit/read/line_reader.hpp"

namespace penstock::reports {

/// The lines of one log's files, in order. It holds one file open at a time.
class LogCursor {
 public:
  /// If it `follows`, the last file has no end: it is read on as it grows and is rotated.
  LogCursor(std::vector<std::string> paths, bool follows) : paths_(std::move(paths)), follows_(follows) {}

  /// Empty if it is done, or has nothing for now. A cursor that follows waits for a pipe only if it `may_wait`.
  Result<std::optional<Line>> next(bool may_wait);

  bool is_done() const { return !reader_ && opened_ == paths_.size(); }
  bool is_at_a_pipe() const { return reader_ && !is_regular_; }
  std::uint64_t bytes_read() const { return bytes_before_ + (reader_ ? reader_->bytes_read() : 0); }

 private:
  /// Of the open file. One that is followed grows until another has taken its place.
  enum class Stage { growing, whole, ended };

  bool is_followed() const { return follows_ && is_regular_ && opened_ == paths_.size(); }
  Status open_next();
  Result<LineReader> open_successor();

  std::vector<std::string> paths_;
  bool follows_;
  std::size_t opened_ = 0;
  std::optional<LineReader> reader_;
  bool is_regular_ = false;
  Stage stage_ = Stage::ended;
  std::uint64_t bytes_before_ = 0;
  std::uint64_t last_seq_ = 0;
  std::string last_rotated_;
};

}  // namespace penstock::reports
