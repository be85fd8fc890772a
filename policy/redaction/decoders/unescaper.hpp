#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// Undoes percent escapes, JSON escapes and HTML entities in any mixture, and one inside another, as in JSON inside a
/// JSON string. It keeps its memory from one text to the next, and belongs to one thread.
class Unescaper {
 public:
  /// The most bytes that one layer of escapes makes of one byte.
  static constexpr std::size_t max_growth = 6;

  enum class Percent { undo, keep };

  Unescaper() = default;
  explicit Unescaper(Percent percent) : percent_(percent) {}

  /// Valid until the next call. It is the text itself if that holds no escape.
  std::string_view unescape(std::string_view text);

  // These are about the latest text, which must be as it was.
  bool saw_escape() const { return saw_escape_; }
  bool saw_percent_escape() const { return saw_percent_escape_; }
  /// The offset of the byte that came of the one at this offset.
  std::size_t to_plain(std::size_t offset);
  /// Moves a hit from the unescaped text to the text, where it covers whole escapes.
  void to_written(Hit& hit);
  /// Makes a hit in the text cover whole escapes.
  void widen(Hit& hit);

 private:
  struct Escape {
    std::size_t written_begin;
    std::size_t written_end;
    std::size_t plain_begin;
    std::size_t plain_end;
  };

  /// An escape is listed unless it starts within this many bytes of one that is. A full list could be 16 times the
  /// text.
  static constexpr std::size_t stride = 128;

  std::optional<Escape> escape_after(const Escape& last, std::size_t limit) const;
  void list_escapes();
  std::optional<Escape> last_starting_by(std::size_t offset, std::size_t Escape::* begin);
  std::size_t written_offset(std::size_t offset, std::size_t Escape::* if_inside);

  Percent percent_ = Percent::undo;
  std::string_view text_;
  std::string plain_;
  std::vector<Escape> escapes_;  // Listed only when an offset is asked for, which is seldom.
  bool saw_escape_ = false;
  bool saw_percent_escape_ = false;
};

}  // namespace penstock::redaction
