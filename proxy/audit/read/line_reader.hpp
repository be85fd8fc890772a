#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::reports {

/// Borrows from its reader, until that is next used.
struct Line {
  std::string_view file;
  std::uint64_t number;   // From 1.
  std::string_view text;  // Without its newline.
};

/// The lines of a file or pipe, or of stdin for "-". Holds one line at a time, and cuts one at `max_line_size`.
class LineReader {
 public:
  /// Above what the log's writer can make: two bodies and two heads at their limits, with every byte escaped.
  static constexpr std::size_t max_line_size = std::size_t{16} << 20;

  static Result<LineReader> open(const std::string& path);

  /// Empty at the end, which a file that grows may later move. A last line with no newline is left for `take_rest`.
  Result<std::optional<Line>> next();
  std::optional<Line> take_rest();

  std::uint64_t bytes_read() const { return bytes_read_; }
  /// Whether `next` would wait for a pipe's writer.
  bool would_wait() const;
  /// Whether `path` now names another file, or this one has been emptied.
  bool is_replaced_at(const std::string& path) const;

 private:
  LineReader(std::string name, Descriptor file) : name_(std::move(name)), file_(std::move(file)) {}

  Line take(std::size_t end);

  std::string name_;
  Descriptor file_;
  std::string buffer_;
  std::size_t start_ = 0;  // Of the next line in the buffer.
  std::uint64_t number_ = 0;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace penstock::reports
