#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// Joins the base64 and hex that a text has wrapped in lines, which may be indented, numbered or part of a diff.
/// It keeps its memory from one text to the next, and belongs to one thread.
class WrappedBase64 {
 public:
  /// Tools wrap at 60 to 76 digits.
  static constexpr std::size_t min_width = 56;

  /// Each block of lines as one run, and nothing else of the text. Valid until the next call.
  /// `runs` has at least the text's runs of min_width.
  std::string_view join(std::string_view text, std::span<const Run> runs);

  // These are about the latest text.
  /// Empty if the byte at this offset was not joined.
  std::optional<std::size_t> to_joined(std::size_t offset) const;
  /// Moves the hits from `first` on out of the joined text. Each becomes one for each line that it touches.
  void to_written(Hits& hits, std::size_t first) const;

 private:
  struct Line {
    std::size_t written_begin;
    std::size_t joined_begin;
    std::size_t size;
  };

  std::size_t join_block(std::string_view text, std::size_t line_break);
  void append(std::string_view text, std::string_view digits);

  std::string joined_;
  std::vector<Line> lines_;
};

/// How many bytes at the end of a text, which may have escapes, are a block that has not ended, from the start of a
/// word.
std::size_t size_of_open_block(std::string_view text);

}  // namespace penstock::redaction
